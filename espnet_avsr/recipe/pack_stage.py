"""Stage 14: a zip file with the model, its search, its language models and a model card."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import summary
from espnet_avsr.io.files import atomic_file, shown, write_lines
from espnet_avsr.io.progress import counted
from espnet_avsr.io.table_formats import Table
from espnet_avsr.recipe.decode_stage import decode_dir, search_config
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.score_stage import results_of
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.score.results import comparison
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.folder import (
    DECODE_CONFIG,
    NEURAL_LM,
    NGRAM,
    TIMING,
    TRAIN_CONFIG,
    pretrained_confs,
    read_config,
    streams_of,
)


def pack_file(plan: Plan) -> Path:
    return plan.asr_dir / f"{plan.asr_dir.name}.zip"


def pack(plan: Plan) -> Iterator[Step]:
    scored = [stamp_of(decode_dir(plan) / name / "score_wer") for name in plan.run.test_sets]

    def make(stamped: Path) -> None:
        with tempfile.TemporaryDirectory(dir=stamped) as scratch:
            _fill(plan, folder := Path(scratch))
            with atomic_file(pack_file(plan)) as partial, zipfile.ZipFile(partial, "w") as archive:
                for file in sorted(file for file in folder.rglob("*") if file.is_file()):
                    archive.write(file, file.relative_to(folder))
        say(f"{shown(pack_file(plan))}: {pack_file(plan).stat().st_size / 1e6:,.1f} MB")

    yield Step(plan.asr_dir / ".pack", (scored, stamp_of(plan.asr_dir / TIMING)), make, is_whole=pack_file(plan).exists)


def _fill(plan: Plan, folder: Path) -> None:
    from espnet_avsr.store.pack import write_lm, write_model

    trained_with = read_yaml(file) if (file := plan.asr_dir / TRAIN_CONFIG).exists() else plan.config
    parameters = write_model(plan.asr_dir, plan.checkpoint(), trained_with, folder)
    write_yaml(folder / DECODE_CONFIG, search_config(plan))
    if (plan.asr_dir / TIMING).exists():
        shutil.copytree(plan.asr_dir / TIMING, folder / TIMING, ignore=shutil.ignore_patterns(".*"))
    neural, word_lm, _ = language_models(plan)
    if neural:
        write_lm(neural, folder / NEURAL_LM)
    if word_lm:
        (folder / NGRAM).mkdir()
        for source, target in zip(word_lm.files, WordLm.in_folder(folder / NGRAM).files, strict=False):
            shutil.copyfile(source, target)
    write_lines(folder / "README.md", _card(plan, parameters, bool(neural), bool(word_lm)))


def _card(plan: Plan, parameters: int, neural: bool, ngram: bool) -> Iterator[str]:
    config, results = read_config(plan.asr_dir), results_of(plan)
    learnt = read_data_dir(plan.work.raw / plan.train_set, plan.work.root)
    towers = [
        name if not Path(name := conf["name"]).is_absolute() else "a local model"
        for conf in pretrained_confs(config).values()
    ]
    facts = {
        "Language": config["lang"],
        "Input": " and ".join({"audio": "sound", "video": "lips"}[stream] for stream in streams_of(config)),
        "Parameters": f"{parameters:,}",
        "Starts from": ", ".join(towers + ["an earlier model"] * bool(config.get("pretrained_model")))
        or "random weights",
        "Tokens": f"{len(config['token_list'])}, {config['token_type']}",
        "Training set": f"{summary(learnt)}, {counted(len({u.speaker for u in learnt}), 'speaker')}",
        "Longest training utterance": f"{config['longest']:.1f} s",
        "Language model": "neural" if neural else "a word n-gram, which lists its text's words" if ngram else "none",
    }
    yield from [f"# {plan.asr_dir.name}", "", "A speech recogniser trained with espnet-avsr.", ""]
    yield from ["```sh", f"espnet-avsr transcribe FILE --model {pack_file(plan).name}", "```", ""]
    yield Table(["", ""], list(facts.items())).markdown()
    if results[0].synthetic:
        yield from ["", "It has heard only synthetic speech, and will not recognise real speech."]
    yield from ["", "## Results", "", "Rates are in percent. Speech unlike these sets may fare far worse."]
    yield from comparison(results, "###")
