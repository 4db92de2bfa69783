"""Keeping stage 12's search and language model with the experiment, so that `transcribe` gives the report's words."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.io.files import shown
from espnet_avsr.models.contract import NGRAM, SEARCH
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, say
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.folder import CONFIG, DECODE_CONFIG, NEURAL_LM, default_checkpoint


def keep_search(plan: Plan, search: dict[str, Any], inputs: object) -> Step:
    """The files are copies, because stages 7 and 9 may later replace those that the report was made with."""

    def make(folder: Path) -> None:
        write_yaml(folder / DECODE_CONFIG, search)
        neural_lm, word_lm, _ = language_models(plan)
        if neural_lm:
            (folder / NEURAL_LM).mkdir()
            for name in (CONFIG, default_checkpoint(read_yaml(neural_lm / CONFIG))):
                shutil.copyfile(neural_lm / name, folder / NEURAL_LM / name)
        if word_lm:
            copy_word_lm(word_lm, folder / NGRAM, may_link=not plan.run.lm and not plan.run.lexicon)
        say(f"'transcribe --model {shown(plan.asr_dir)}' now searches as this run did")

    return Step(plan.asr_dir / SEARCH, inputs, make)


def copy_word_lm(word_lm: WordLm, folder: Path, may_link: bool = False) -> None:
    """A hard link takes no space. It suits stage 9's files, which are replaced and never changed in place."""
    folder.mkdir()
    for source, target in zip(word_lm.files, WordLm.in_folder(folder).files, strict=False):
        if may_link:
            with suppress(OSError):  # another file system, or one that has no hard links
                target.hardlink_to(source)
        if not target.exists():
            shutil.copyfile(source, target)
