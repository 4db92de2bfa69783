"""Stages 12 and 13: decoding and scoring."""

import json
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.corpus.data_dir import data_dir_digest, read_data_dir
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.io.progress import counted, duration, progress
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.model.config import read_yaml
from espnet_avsr.recipe.data_stage import is_synthetic
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.score.metrics import Counts
from espnet_avsr.score.results import Result, comparison, experiment_report
from espnet_avsr.score.sclite import write_report
from espnet_avsr.score.transcripts import Pairs
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer, characters

if TYPE_CHECKING:
    from espnet_avsr.decode.recogniser import Recogniser

_DECODING, _RESULT = "decoding.json", "score_wer/result.json"


def decode(plan: Plan) -> Iterator[Step]:
    checkpoint, training = plan.checkpoint(), stamp_of(plan.asr_dir)
    if (size := read_yaml(plan.asr_dir / "config.yaml").get("roi_size")) != plan.dump.roi_size:
        raise UserError(f"{shown(plan.asr_dir)} was trained on --roi_size {size}: run from --stage 3 with that size")

    @cache
    def recogniser() -> "Recogniser":
        from espnet_avsr.decode.hybrid import HybridRecogniser, SearchOptions

        return HybridRecogniser.load(plan.asr_dir, str(checkpoint), SearchOptions.of(plan.search), plan.run.ngpu)

    def make(name: str, folder: Path) -> None:
        facts = {"checkpoint": checkpoint.name, "training": training, "search": plan.search}
        speed = _decode(plan, recogniser(), name, folder)
        write_lines(folder / _DECODING, [json.dumps({**facts, "real_time_factor": speed}, indent=2)])

    model = (content_digest(checkpoint), training, plan.search)
    for name in plan.run.test_sets:
        yield Step(
            plan.decode_dir / name, (model, content_digest(plan.work.raw / name / DATA_DIGEST)), partial(make, name)
        )


def score(plan: Plan) -> Iterator[Step]:
    for name in plan.run.test_sets:
        decoded = plan.decode_dir / name
        inputs = (stamp_of(decoded), content_digest(decoded / "text"), data_dir_digest(plan.work.data / name))
        yield Step(decoded / "score_wer", (inputs, plan.corpus.lang), partial(_score, plan, name), in_place=True)
    _write_tables(plan)


def results_of(plan: Plan) -> list[Result]:
    return [Result.load(plan.decode_dir / name / _RESULT) for name in plan.run.test_sets]


def _decode(plan: Plan, recogniser: "Recogniser", name: str, folder: Path) -> float:
    """Returns the real-time factor, from stored clips to hypotheses."""
    from espnet_avsr.media.clip import load

    utterances = sorted(read_data_dir(plan.work.raw / name, plan.work.root), key=lambda u: -(u.seconds or 0))
    batches, started = list(batched(utterances, recogniser.batch_size)), time.perf_counter()
    tables: dict[str, dict[str, object]] = {"text": {}, "token": {}, "token_int": {}, "score": {}}
    for batch in progress(batches, len(batches), f"decoding {name}"):
        clips = [load(utterance.source, recogniser.hears, recogniser.pixels) for utterance in batch]
        for utterance, found in zip(batch, recogniser.recognise(clips), strict=True):
            values = (found.text, " ".join(found.tokens), " ".join(map(str, found.token_ids)), f"{found.score:.4f}")
            for table, value in zip(tables.values(), values, strict=True):
                table[utterance.id] = value
    for file, table in tables.items():
        write_table(folder / file, table)
    seconds = time.perf_counter() - started
    say(f"{name}: {counted(len(utterances), 'utterance')} in {duration(seconds)}")
    return seconds / sum(u.seconds or 0 for u in utterances)


def _score(plan: Plan, name: str, _: Path) -> None:
    """References come from data/, so an utterance that stage 3 could not read still counts."""
    decoded, data = plan.decode_dir / name, plan.work.data / name
    pairs = Pairs.of(read_table(data / "text"), read_table(decoded / "text"), partial(normalize, lang=plan.corpus.lang))
    speakers, counts = read_table(data / "utt2spk"), {}
    units: dict[str, Callable[[str], list[str]]] = {"wer": str.split, "cer": characters}
    for unit, split in (units | {"ter": Tokenizer(plan.asr_dir).split}).items():
        alignments = pairs.aligned(split)
        write_report(decoded / f"score_{unit}", alignments, speakers)
        counts[unit] = Counts.total(each.counts for each in alignments.values())
    if missing := pairs.missing:
        say(f"{name}: no hypothesis for {counted(len(missing), 'utterance')}, counted as deletions: {missing[0]} …")
    facts = json.loads(read_text(decoded / _DECODING))
    Result(
        experiment=plan.asr_dir.name,
        decoding=plan.decode_dir.name,
        subset=name,
        subset_hash=digest({key: reference for key, (reference, _) in pairs.texts.items()})[:6],
        synthetic=is_synthetic(data),
        checkpoint=facts["checkpoint"],
        training=facts["training"],
        real_time_factor=facts["real_time_factor"],
        missing=len(missing),
        counts=counts,
    ).save(decoded / _RESULT)


def _write_tables(plan: Plan) -> None:
    """Results of a checkpoint that further training has replaced are not listed."""
    results = [Result.load(file) for file in sorted(plan.work.exp.glob(f"asr_*/*/[!.]*/{_RESULT}"))]
    current = [result for result in results if result.training == stamp_of(plan.work.exp / result.experiment)]
    own = [result for result in current if result.experiment == plan.asr_dir.name]
    write_lines(plan.asr_dir / "RESULTS.md", experiment_report(own))
    write_lines(plan.work.exp / "RESULTS.md", ["# All experiments", *comparison(current)])
