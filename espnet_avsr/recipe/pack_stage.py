"""Stage 14: a zip file with the model, its search, its language models and a model card."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.models.contract import NGRAM
from espnet_avsr.recipe.decode_stage import decode_dir, decoding_of, search_config
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.model_card import model_card
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.score_stage import results_of
from espnet_avsr.recipe.search_files import copy_word_lm
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.store.archive import write_archive
from espnet_avsr.store.folder import DECODE_CONFIG, TIMING, TRAIN_CONFIG
from espnet_avsr.store.loader import load_model, load_stored

_CHECKED_UTTERANCES = 2


def pack_file(plan: Plan) -> Path:
    return plan.asr_dir / f"{plan.asr_dir.name}.zip"


def pack(plan: Plan) -> Iterator[Step]:
    scored = [stamp_of(decode_dir(plan) / name / "score_wer") for name in plan.run.test_sets]

    def make(step_folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=step_folder) as scratch:
            folder = Path(scratch, "files")
            archive = Path(scratch, "pack.zip")
            _fill(plan, folder)
            write_archive(folder, archive)
            shutil.rmtree(folder)
            _check(plan, archive)
            archive.replace(pack_file(plan))
        say(f"{shown(pack_file(plan))}: {pack_file(plan).stat().st_size / 1e6:,.1f} MB")

    yield Step(plan.asr_dir / ".pack", (scored, stamp_of(plan.asr_dir / TIMING)), make, is_whole=pack_file(plan).exists)


def _fill(plan: Plan, folder: Path) -> None:
    from espnet_avsr.store.pack import write_lm, write_model, write_zoo_index

    folder.mkdir()
    model = load_stored(plan.asr_dir, str(plan.checkpoint()))
    train_config = plan.asr_dir / TRAIN_CONFIG
    write_model(model, read_yaml(train_config) if train_config.exists() else plan.config, folder)
    write_yaml(folder / DECODE_CONFIG, search_config(plan))
    if (plan.asr_dir / TIMING).exists():
        shutil.copytree(plan.asr_dir / TIMING, folder / TIMING, ignore=shutil.ignore_patterns(".*"))
    neural_lm, word_lm, _ = language_models(plan)
    language_model = "none"
    if neural_lm:
        write_lm(neural_lm, folder)
        language_model = "neural"
    if word_lm:
        copy_word_lm(word_lm, folder / NGRAM)
        language_model = "a word n-gram, which lists the words of its text"
    write_zoo_index(folder)
    training_set = read_data_dir(plan.work.raw / plan.train_set, plan.work.root)
    card = model_card(plan.asr_dir.name, model, training_set, results_of(plan), language_model)
    write_lines(folder / "README.md", card)


def _check(plan: Plan, archive: Path) -> None:
    """Load the pack as `transcribe` does. It must give the same words as the experiment."""
    from espnet_avsr.media.clip import load
    from espnet_avsr.store.decoding import SearchRequest

    utterances = read_data_dir(plan.work.raw / plan.run.valid_set, plan.work.root)[:_CHECKED_UTTERANCES]
    decoding = decoding_of(plan, search_config(plan))
    original = decoding.load()
    clips = [load(each.source, original.info.uses_audio, original.info.pixels) for each in utterances]
    expected = [original.decode([clip])[0].text for clip in clips]
    del original  # so that only one large model is in memory at a time
    model = load_model(archive)
    packed = SearchRequest(device=decoding.device).decoding_for(model).search_of(model)
    for utterance, clip, text in zip(utterances, clips, expected, strict=True):
        if packed.decode([clip])[0].text != text:
            raise UserError(f"the pack gives other words for {utterance.id} than its experiment, and was not kept")
