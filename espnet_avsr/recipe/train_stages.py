"""Stages 10 and 11: shapes, the feature cache, and training."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from espnet_avsr.config.files import write_yaml
from espnet_avsr.corpus.data_dir import data_dir_digest, read_data_dir, write_data_dir
from espnet_avsr.corpus.select import unfit_for_training
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.io.tables import write_table
from espnet_avsr.media.source import SAMPLE_RATE, Source
from espnet_avsr.models.contract import ModelFacts
from espnet_avsr.recipe.erased import HEARD_NOISE, TRAINED_ON, Marks, speaker_mark, utterance_mark
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, report_left_out, say
from espnet_avsr.recipe.word_times import fit_word_times
from espnet_avsr.store.folder import TRAIN_CONFIG, default_checkpoint
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer

_IDENTITY = ".identity"


def collect_stats(plan: Plan) -> Iterator[Step]:
    yield _shapes(plan)
    if not _training(plan).is_current():
        _cached_features(plan)


def train(plan: Plan) -> Iterator[Step]:
    identity = plan.asr_dir / _IDENTITY
    if any(plan.asr_dir.rglob("*.pth")) and (
        not identity.exists() or read_text(identity).strip() != plan.model_identity()
    ):
        raise UserError(f"{shown(plan.asr_dir)} holds a model of other data or settings: give another --asr_tag")
    epochs = max((int(file.name.removesuffix("epoch.pth")) for file in plan.asr_dir.glob("[0-9]*epoch.pth")), default=0)
    if isinstance(wanted := plan.config.get("max_epoch"), int) and epochs > wanted:
        fix = "raise max_epoch, or name a new experiment with --asr_tag"
        raise UserError(f"{shown(plan.asr_dir)} has had {epochs} epochs, more than max_epoch {wanted}: {fix}")
    # Stage 10 depends on the config, so swapping --asr_config at stage 11 brings it up to date.
    if not (shapes := _shapes(plan)).is_current():
        yield shapes
    yield _training(plan)
    yield fit_word_times(plan)


def is_trained(plan: Plan) -> bool:
    try:
        return _training(plan).is_current()
    except FileNotFoundError:  # its data is yet to be made
        return False


def _parts(plan: Plan) -> dict[str, Path]:
    return {"train": plan.work.raw / plan.train_set, "valid": plan.work.raw / plan.run.valid_set}


def _shapes(plan: Plan) -> Step:
    def make(folder: Path) -> None:
        tokenizer, streams, left_out = Tokenizer(plan.token_dir), plan.model.streams, dict[str, str]()
        for part, dump in _parts(plan).items():
            utterances = [_with_streams(u, streams) for u in read_data_dir(dump, plan.work.root)]
            unfit = unfit_for_training(utterances, 0, plan.dump.max_wav_duration, tokenizer.split)
            lacking = f"this model reads the {streams[0]} alone, and there is none"
            unfit |= {u.id: lacking for u in utterances if not (u.source.sound or u.source.picture)}
            if not (kept := [u for u in utterances if u.id not in unfit]):
                raise UserError(f"no utterance of {dump.name} suits this model; {min(unfit)}: {unfit[min(unfit)]}")
            left_out |= {
                key: f"{reason} (not used in {'training' if part == 'train' else 'validation'})"
                for key, reason in unfit.items()
            }
            ids = {u.id: tokenizer.ids(u.text) for u in kept}
            write_data_dir(folder / part, kept)
            write_table(folder / part / "token_int", {key: " ".join(map(str, row)) for key, row in ids.items()})
            write_table(folder / part / "text_shape", {key: len(row) for key, row in ids.items()})
            # ESPnet batches utterances of equal length in this file's order. By id, a batch would hold near twins.
            mixed = sorted(kept, key=lambda u: digest(u.id))
            write_lines(
                folder / part / "speech_shape", (f"{u.id} {round((u.seconds or 0) * SAMPLE_RATE)}" for u in mixed)
            )
        report_left_out(folder, left_out)
        say(f"shapes in {shown(plan.stats_dir)}")

    return Step(plan.stats_dir, [*map(data_dir_digest, _parts(plan).values())], make)


def _with_streams(utterance: Utterance, streams: list[str]) -> Utterance:
    sound, picture = utterance.source.sound, utterance.source.picture
    return replace(
        utterance, source=Source(sound if "audio" in streams else None, picture if "video" in streams else None)
    )


def _cached_features(plan: Plan) -> Path | None:
    utterances = [u for dump in _parts(plan).values() for u in read_data_dir(dump, plan.work.root)]
    seconds = {u.source.picture: u.seconds or 0 for u in utterances if u.source.picture}
    return plan.training.cache_features(plan.work.features, seconds, plan.cluster or 1, say)


def _training(plan: Plan) -> Step:
    def make(folder: Path) -> None:
        training, features = plan.training, _cached_features(plan)
        write_lines(folder / _IDENTITY, [plan.model_identity()])
        learnt = [u for part in _parts(plan) for u in read_data_dir(plan.stats_dir / part, plan.work.root)]
        Marks(folder / TRAINED_ON).add(mark for u in learnt for mark in (speaker_mark(u.speaker), utterance_mark(u.id)))
        Marks(folder / HEARD_NOISE).add(map(content_digest, plan.training_noise()))
        write_yaml(folder / TRAIN_CONFIG, plan.config)
        shutil.copytree(plan.token_dir, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        say(f"the log is {shown(folder / 'train.log')}, and the curves are in {shown(folder / 'images')}")
        has_sound, has_lips = any(u.source.sound for u in learnt), any(u.source.picture for u in learnt)
        facts = ModelFacts(
            token_list=Tokenizer(plan.token_dir).tokens,
            token_type=plan.run.token_type,
            bpemodel=str(folder / BPE_FILE) if plan.run.token_type == "bpe" else None,
            lang=plan.corpus.lang,
            roi_size=plan.dump.roi_size,
            longest=max(u.seconds or 0 for u in learnt),
            untrained_stream=None if has_sound and has_lips else "video" if has_sound else "audio",
        )
        training.run(folder, plan.stats_dir, features, say, facts)

    inputs = (plan.model_identity(), plan.config.get("max_epoch"))
    checkpoint = plan.asr_dir / default_checkpoint(plan.config)
    return Step(plan.asr_dir, inputs, make, in_place=True, is_whole=checkpoint.exists)
