"""Stages 10 and 11: shapes, the feature cache, and training."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from espnet_avsr.config.files import write_yaml
from espnet_avsr.corpus.data_dir import data_dir_digest, read_data_dir, write_data_dir
from espnet_avsr.corpus.select import unfit_for_training
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.tables import write_table
from espnet_avsr.media.source import SAMPLE_RATE, Source
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.recipe.erased import HEARD_NOISE, TRAINED_ON, Marks, speaker_mark, utterance_mark
from espnet_avsr.recipe.lip_stage import join_parts, part_plans
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, report_left_out, say
from espnet_avsr.recipe.trained_data import signatures_to_record
from espnet_avsr.recipe.training_checks import require_faces
from espnet_avsr.recipe.word_times import fit_word_times
from espnet_avsr.store.folder import TRAIN_CONFIG, TRAINED_DATA, default_checkpoint
from espnet_avsr.store.migrations import SOURCES, is_from_0_2, recorded_identities
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer


def collect_stats(plan: Plan) -> Iterator[Step]:
    yield _shapes_step(plan)
    if not _training_step(plan).is_current():
        _cache_features(plan)


def train(plan: Plan) -> Iterator[Step]:
    yield from _train_network(plan)
    yield fit_word_times(plan)


def _train_network(plan: Plan) -> Iterator[Step]:
    _check_experiment_folder(plan)
    if plan.setup.in_0_2 and is_from_0_2(plan.asr_dir):
        say("this experiment keeps its config as 0.2.0 shipped it; a new --asr_tag trains with today's")
    # Stage 10 depends on the config, so a run from stage 11 with another --asr_config brings it up to date.
    shapes = _shapes_step(plan)
    if not shapes.is_current():
        yield shapes
    if not _training_step(plan).is_current():
        for name, part in part_plans(plan).items():
            say(f"the {name.replace('_', ' ')}: {shown(part.asr_dir)}")
            with FileLock(part.asr_dir / ".lock"):  # the systems of a study may share it
                yield from _train_network(part)
    yield _training_step(plan)


def is_trained(plan: Plan) -> bool:
    try:
        return _training_step(plan).is_current()
    except FileNotFoundError:  # its data is yet to be made
        return False


def _check_experiment_folder(plan: Plan) -> None:
    folder = plan.asr_dir
    option = "--asr_exp" if plan.run.asr_exp else "--asr_tag"
    if not plan.setup.is_trained_in(folder, plan.training_data()):
        if any(folder.rglob("*.pth")):
            raise UserError(f"{shown(folder)} holds a model of other data or settings: give another {option}")
        if not recorded_identities(folder) and any(file.name != SOURCES for file in folder.glob("[!.]*")):
            raise UserError(f"{shown(folder)} holds files that training could replace: give another {option}")
    epochs = max((int(file.name.removesuffix("epoch.pth")) for file in folder.glob("[0-9]*epoch.pth")), default=0)
    max_epoch = plan.config.get("max_epoch")
    if isinstance(max_epoch, int) and epochs > max_epoch:
        fix = f"raise max_epoch, or name a new experiment with {option}"
        raise UserError(f"{shown(folder)} has had {epochs} epochs, more than max_epoch {max_epoch}: {fix}")


def _dumps(plan: Plan) -> dict[str, Path]:
    return {"train": plan.work.raw / plan.train_set, "valid": plan.work.raw / plan.run.valid_set}


def _shapes_step(plan: Plan) -> Step:
    return Step(plan.stats_dir, [data_dir_digest(dump) for dump in _dumps(plan).values()], partial(_write_shapes, plan))


def _write_shapes(plan: Plan, folder: Path) -> None:
    require_faces(plan)
    tokenizer = Tokenizer(plan.token_dir)
    streams = plan.model.streams
    left_out: dict[str, str] = {}
    for part, dump in _dumps(plan).items():
        utterances = [_with_streams(utterance, streams) for utterance in read_data_dir(dump, plan.work.root)]
        unfit = unfit_for_training(utterances, 0, plan.dump.max_wav_duration, tokenizer.split)
        no_stream = f"this model reads the {streams[0]} alone, and there is none"
        unfit |= {u.id: no_stream for u in utterances if not (u.source.sound or u.source.picture)}
        kept = [utterance for utterance in utterances if utterance.id not in unfit]
        if not kept:
            raise UserError(f"no utterance of {dump.name} suits this model; {min(unfit)}: {unfit[min(unfit)]}")
        use = "training" if part == "train" else "validation"
        left_out |= {key: f"{reason} (not used in {use})" for key, reason in unfit.items()}
        _write_tables(folder / part, kept, tokenizer)
    report_left_out(folder, left_out)
    say(f"shapes in {shown(plan.stats_dir)}")


def _write_tables(folder: Path, utterances: list[Utterance], tokenizer: Tokenizer) -> None:
    token_ids = {utterance.id: tokenizer.ids(utterance.text) for utterance in utterances}
    write_data_dir(folder, utterances)
    write_table(folder / "token_int", {key: " ".join(map(str, ids)) for key, ids in token_ids.items()})
    write_table(folder / "text_shape", {key: len(ids) for key, ids in token_ids.items()})
    # ESPnet batches utterances of equal length in this file's order. Sorted by id, a batch would hold similar ones.
    shuffled = sorted(utterances, key=lambda utterance: digest(utterance.id))
    write_lines(folder / "speech_shape", (f"{u.id} {round((u.seconds or 0) * SAMPLE_RATE)}" for u in shuffled))


def _with_streams(utterance: Utterance, streams: list[str]) -> Utterance:
    sound = utterance.source.sound if "audio" in streams else None
    picture = utterance.source.picture if "video" in streams else None
    return replace(utterance, source=Source(sound, picture))


def _cache_features(plan: Plan) -> dict[str, str]:
    utterances = [utterance for dump in _dumps(plan).values() for utterance in read_data_dir(dump, plan.work.root)]
    return plan.training.cache_features(plan.work.features, utterances, plan.cluster or 1, plan.run.device, say)


def _training_step(plan: Plan) -> Step:
    folder = plan.asr_dir
    is_started = plan.setup.is_trained_in(folder, plan.training_data())
    # A migrated experiment keeps its first identity here, so that its results stay up to date.
    identity = recorded_identities(folder)[0] if is_started else plan.model_identity()
    inputs = (identity, plan.config.get("max_epoch"))
    checkpoint = folder / default_checkpoint(plan.config)
    if is_started and is_from_0_2(folder) and plan.setup.in_0_2:
        plan = replace(plan, kept_config=plan.setup.in_0_2.config)
    return Step(folder, inputs, partial(_train, plan), in_place=True, is_whole=checkpoint.exists)


def _train(plan: Plan, folder: Path) -> None:
    plan.check_crop_scale(plan.model)
    training = plan.training
    signatures = signatures_to_record(plan)
    features = _cache_features(plan)
    utterances = [u for part in _dumps(plan) for u in read_data_dir(plan.stats_dir / part, plan.work.root)]
    plan.setup.record_in(folder, plan.training_data())
    Marks(folder / TRAINED_ON).add(mark for u in utterances for mark in (speaker_mark(u.speaker), utterance_mark(u.id)))
    write_lines(folder / TRAINED_DATA, signatures)
    Marks(folder / HEARD_NOISE).add(plan.setup.noise_digests)
    write_yaml(folder / TRAIN_CONFIG, plan.config)
    shutil.copytree(plan.token_dir, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    say(f"the log is {shown(folder / 'train.log')}, and the curves are in {shown(folder / 'images')}")
    facts = ModelFacts(
        token_list=Tokenizer(plan.token_dir).tokens,
        token_type=plan.run.token_type,
        bpemodel=str(folder / BPE_FILE) if plan.run.token_type == "bpe" else None,
        lang=plan.corpus.lang,
        roi_size=plan.dump.roi_size,
        longest=max(utterance.seconds or 0 for utterance in utterances),
        untrained_stream=_absent_stream(utterances),
    )
    if plan.lip_parts:
        training, facts = join_parts(plan, facts)
    training.run(folder, plan.stats_dir, features, say, facts)


def _absent_stream(utterances: list[Utterance]) -> str | None:
    if not any(utterance.source.sound for utterance in utterances):
        return "audio"
    return None if any(utterance.source.picture for utterance in utterances) else "video"
