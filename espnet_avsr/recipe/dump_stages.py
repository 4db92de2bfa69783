"""Stages 2 to 5: from data dirs to stored clips and a token list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from espnet_avsr.augment.conditions import EXAMPLES
from espnet_avsr.corpus.data_dir import data_dir_digest, read_data_dir, write_data_dir
from espnet_avsr.corpus.select import unfit_for_training
from espnet_avsr.corpus.utterance import Utterance, summary
from espnet_avsr.io.digest import changed_after, content_digest, digest, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.source import CROP_SCALE, LATEST_READER_VERSION, file_behind
from espnet_avsr.recipe.data_stage import require_training_data
from espnet_avsr.recipe.erased import is_marked
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan
from espnet_avsr.recipe.step import STAMP, Step, report_left_out, say, stamp_of
from espnet_avsr.recipe.training_checks import barred_from_training
from espnet_avsr.text.tokens import write_bpe_tokens, write_char_tokens


def perturb_speed(plan: Plan) -> Iterator[Step]:
    factors = plan.dump.speed_perturb_factors
    source = _data_dir(plan, plan.run.train_set)
    target = plan.work.data / plan.train_set
    if target.exists() and not stamp_of(target):
        raise UserError(f"{shown(target)} was made by hand: move it away, or pass it as --train_set with no factors")

    def make(folder: Path) -> None:
        utterances = [_at_speed(u, factor) for u in read_data_dir(source, plan.work.root) for factor in set(factors)]
        write_data_dir(folder, utterances)
        say(f"{plan.train_set}: {counted(len(utterances), 'utterance')}")

    yield Step(target, (data_dir_digest(source), sorted(factors), plan.work.root), make)


def extract_clips(plan: Plan) -> Iterator[Step]:
    for name in plan.sets:
        source = _data_dir(plan, name)
        target = plan.work.org(name)
        recordings = [plan.work.root / file_behind(value) for value in _media(source)]
        states = [file_state(file) for file in recordings]
        scale = plan.dump.crop_scale
        crops = plan.dump.roi_size if scale == CROP_SCALE else (plan.dump.roi_size, scale)
        inputs = (data_dir_digest(source), states, crops, plan.dump.sync, plan.corpus.lang, plan.work.root)
        step = Step(target, inputs, partial(_extract, plan, name), is_whole=partial(_files_exist, target))
        if plan.run.stage <= 3:
            step = replace(step, is_whole=partial(_is_whole, target, recordings))
        elif step.is_current():  # as release 0.2.0 left it, which will do for a run that skips this stage
            continue
        # A new reader checks the stored clips once more, and makes again only those that were read wrongly.
        yield replace(step, inputs=(*inputs, LATEST_READER_VERSION))


def select_utterances(plan: Plan) -> Iterator[Step]:
    limits = (plan.dump.min_wav_duration, plan.dump.max_wav_duration)

    def make(name: str, barred: dict[str, str], folder: Path) -> None:
        utterances = read_data_dir(plan.work.org(name), plan.work.root)
        left_out = barred | unfit_for_training(utterances, *limits) if plan.is_train_set(name) else {}
        kept = [u for u in utterances if u.id not in left_out]
        if not kept:
            raise UserError(f"no utterance is left in {name}; the first, {min(left_out)}: {left_out[min(left_out)]}")
        report_left_out(folder, left_out)
        write_data_dir(folder, kept)
        clips = [(u.id, u.speaker, u.text, _file_name(u.source.sound), _file_name(u.source.picture)) for u in kept]
        write_lines(folder / DATA_DIGEST, [digest(clips)])  # free of paths, so that a work folder can move
        lost = f"; leaving out {summary([u for u in utterances if u.id in left_out])}" if left_out else ""
        say(f"{name}: {summary(kept)}{lost}")

    for name in plan.sets:
        barred = barred_from_training(plan) if plan.is_train_set(name) else {}
        inputs = (data_dir_digest(plan.work.org(name)), plan.is_train_set(name) and limits, *sorted(barred))
        yield Step(plan.work.raw / name, inputs, partial(make, name, barred))


def list_tokens(plan: Plan) -> Iterator[Step]:
    text = plan.work.raw / plan.train_set / "text"

    def make(folder: Path) -> None:
        texts = list(read_table(text).values())
        if plan.run.token_type == "char":
            write_char_tokens(folder, texts)
        else:
            write_bpe_tokens(folder, texts, plan.run.nbpe, plan.run.bpemode)
        say(f"{len(read_table(folder / 'tokens.txt'))} tokens in {shown(plan.token_dir / 'tokens.txt')}")

    yield Step(plan.token_dir, content_digest(text), make)


def _data_dir(plan: Plan, name: str) -> Path:
    if not (plan.work.data / name / "text").is_file():
        if plan.uses_train_set:
            require_training_data(plan.work)
        fix = "run from --stage 1, or make it yourself"
        if (base := name.partition("_")[0]) != name and (plan.work.data / base).exists():
            fix = f"make it yourself, or for a corrupted set follow {base}_ with one such as {EXAMPLES}"
        raise UserError(f"{shown(plan.work.data / name / 'text')} does not exist: {fix}")
    return plan.work.data / name


def _at_speed(utterance: Utterance, factor: float) -> Utterance:
    if factor == 1:
        return utterance
    span = replace(utterance.source.span, speed=utterance.source.span.speed * factor)
    return Utterance(
        f"sp{factor}-{utterance.id}",
        f"sp{factor}-{utterance.speaker}",
        utterance.text,
        replace(utterance.source, span=span),
        utterance.seconds and utterance.seconds / factor,
    )


def _extract(plan: Plan, name: str, folder: Path) -> None:
    from espnet_avsr.corpus.store import store_clips
    from espnet_avsr.media.sheet import write_contact_sheet

    utterances = read_data_dir(plan.work.data / name, plan.work.root)
    erased = plan.work.erased.read()
    if listed_again := [u.id for u in utterances if is_marked(erased, u.speaker, u.id)]:
        raise UserError(f"data/{name} lists {listed_again[0]}, which was erased: run 'corpus erase' on it once more")
    stored, left_out, notes = store_clips(
        utterances,
        plan.work.clips,
        plan.dump.roi_size,
        plan.corpus.lang,
        plan.cluster or plan.run.nj,
        plan.dump.crop_scale,
    )
    if not stored:
        first = f"; the first: {left_out[min(left_out)]}" if left_out else ""
        raise UserError(f"no utterance of {shown(plan.work.data / name)} can be used{first}")
    report_left_out(folder, left_out)
    if plan.dump.sync:
        stored = _synchronized(plan, name, stored, folder)
    write_data_dir(folder, stored)
    sheet = ""
    if crop_files := {u.id: u.source.picture for u in stored if u.source.picture}:
        write_contact_sheet(folder / "contact_sheet.jpg", crop_files)
        sheet = f"; look at {shown(plan.work.org(name) / 'contact_sheet.jpg')}"
    say(f"{name}: {counted(len(stored), 'utterance')}{sheet}")
    if notes:
        write_table(folder / "masked.txt", notes)
        say(f"{len(notes)} of them lack some sound or picture: see {shown(plan.work.org(name) / 'masked.txt')}")


def _synchronized(plan: Plan, name: str, stored: list[Utterance], folder: Path) -> list[Utterance]:
    from espnet_avsr.corpus.offsets import corrected, fit_sync, measure_offsets, offset_lines

    # A held-out set can be too small to learn from, so the training set, which comes first, helps.
    train = []
    if plan.uses_train_set and name != plan.train_set:
        train = read_data_dir(plan.work.org(plan.train_set), plan.work.root)
    offsets = measure_offsets(stored, partial(fit_sync, [*train, *stored], plan.run.nj), plan.run.nj)
    write_lines(folder / "sync.tsv", offset_lines(offsets))
    moved = counted(sum(offset.is_fault for offset in offsets.values()), "utterance")
    say(f"{name}: moved the sound of {moved} into step with the lips: see {shown(plan.work.org(name) / 'sync.tsv')}")
    return [corrected(utterance, offsets[utterance.id]) for utterance in stored]


def _media(folder: Path) -> list[str]:
    tables = [read_table(folder / name) for name in ("wav.scp", "video.scp") if (folder / name).exists()]
    return list(dict.fromkeys(value for table in tables for value in table.values()))


def _files_exist(folder: Path) -> bool:
    return all(map(file_state, _media(folder)))


def _is_whole(folder: Path, recordings: list[Path]) -> bool:
    """Whether its clips are all there, and no recording was replaced by one of the same size and date."""
    made_at = (folder / STAMP).stat().st_mtime_ns
    return _files_exist(folder) and not any(changed_after(file, made_at) for file in recordings)


def _file_name(path: str | None) -> str | None:
    return path and path.rpartition("/")[2]
