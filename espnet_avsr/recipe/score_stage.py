"""Stage 13: scoring."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.data_dir import data_dir_digest
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.data_stage import is_synthetic
from espnet_avsr.recipe.decode_stage import DECODING, decode_dir
from espnet_avsr.recipe.held_out import HeldOut
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.run_settings import RunSettings
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.score.metrics import Counts
from espnet_avsr.score.results import Result, comparison, experiment_report
from espnet_avsr.score.sclite import write_report
from espnet_avsr.score.transcripts import Pairs
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer, characters

_RESULT = "score_wer/result.json"


def score(plan: Plan) -> Iterator[Step]:
    for name in plan.run.test_sets:
        decoded = decode_dir(plan) / name
        inputs = (
            stamp_of(decoded),
            content_digest(decoded / "text"),
            data_dir_digest(plan.work.data / plan.made_from(name)[0]),
        )
        yield Step(decoded / "score_wer", (inputs, plan.corpus.lang), partial(_score, plan, name), in_place=True)
    write_tables(plan)


def results_of(plan: Plan) -> list[Result]:
    return [Result.load(decode_dir(plan) / name / _RESULT) for name in plan.run.test_sets]


def _score(plan: Plan, name: str, _: Path) -> None:
    """References come from data/, so an utterance that stage 3 could not read still counts."""
    decoded = decode_dir(plan) / name
    data = plan.work.data / plan.made_from(name)[0]
    pairs = Pairs.of(read_table(data / "text"), read_table(decoded / "text"), partial(normalize, lang=plan.corpus.lang))
    speakers = read_table(data / "utt2spk")
    splitters: dict[str, Callable[[str], list[str]]] = {
        "wer": str.split,
        "cer": characters,
    }
    if not plan.downloaded:  # its tokens are not the recipe's
        splitters["ter"] = Tokenizer(plan.asr_dir).split
    counts = {}
    for unit, split in splitters.items():
        alignments = pairs.aligned(split)
        write_report(decoded / f"score_{unit}", alignments, speakers)
        counts[unit] = Counts.total(alignment.counts for alignment in alignments.values())
    if missing := pairs.missing:
        say(f"{name}: no hypothesis for {counted(len(missing), 'utterance')}, counted as deletions: {missing[0]} …")
    decoding = json.loads(read_text(decoded / DECODING))
    Result(
        experiment=plan.asr_dir.name,
        decoding=decode_dir(plan).name,
        subset=name,
        subset_hash=digest(pairs.references, *HeldOut(plan, name).corruption_identity())[:6],
        synthetic=is_synthetic(data),
        checkpoint=decoding["checkpoint"],
        training=decoding["training"],
        real_time_factor=decoding["real_time_factor"],
        missing=len(missing),
        counts=counts,
        language_model=_language_model_name(plan),
    ).save(decoded / _RESULT)


def _language_model_name(plan: Plan) -> str | None:
    neural_dir, word_lm, _ = language_models(plan)
    if word_lm:
        return shown(word_lm.lm)
    return neural_dir.name if neural_dir else None


def write_tables(plan: Plan) -> None:
    """Writes both RESULTS.md files. They leave out the results of a checkpoint that further training has replaced."""
    experiments = {folder.name: folder for folder in [*sorted(plan.work.exp.glob("*/")), plan.asr_dir]}
    current = [
        result
        for name, folder in experiments.items()
        for file in sorted(folder.glob(f"*/[!.]*/{_RESULT}"))
        if (result := replace(Result.load(file), experiment=name)).training == stamp_of(folder)
    ]
    of_this_experiment = [result for result in current if result.experiment == plan.asr_dir.name]
    read_settings = RunSettings(plan.work.exp, experiments).read
    write_lines(plan.asr_dir / "RESULTS.md", experiment_report(of_this_experiment, read_settings))
    write_lines(plan.work.exp / "RESULTS.md", ["# All experiments", *comparison(current, read_settings=read_settings)])
