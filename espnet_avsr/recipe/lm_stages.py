"""Stages 6 to 9: the neural language model, and the word n-gram."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import find_config, load_config, overridden
from espnet_avsr.corpus.clip_names import original
from espnet_avsr.io.digest import content_digest, digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import numbered_lines, read_table, write_table
from espnet_avsr.recipe.downloaded import as_tag, own_language_models
from espnet_avsr.recipe.erased import TRAINED_ON, Marks, speaker_mark, utterance_mark
from espnet_avsr.recipe.identity import what_is_learnt
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.folder import default_checkpoint
from espnet_avsr.store.migrations import old_lm_folder
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer

_LONGEST = 400  # tokens; a paragraph is learnt in parts


def collect_lm_stats(plan: Plan) -> Iterator[Step]:
    def make(folder: Path) -> None:
        tokenizer = Tokenizer(plan.token_dir)
        for part, texts in {"train": _sentences(plan), "valid": _texts(plan, plan.run.valid_set)}.items():
            ids = {
                f"{key}+{start}" if start else key: row[start : start + _LONGEST]
                for key, text in texts.items()
                for row in [tokenizer.ids(text)]
                for start in range(0, len(row), _LONGEST)
            }
            write_table(folder / part / "token_int", {key: " ".join(map(str, row)) for key, row in ids.items()})
            write_lines(folder / part / "text_shape", (f"{key} {len(ids[key])}" for key in sorted(ids, key=digest)))
            say(f"{part}: {counted(len(texts), 'sentence')}, {counted(sum(map(len, ids.values())), 'token')}")

    if plan.run.use_lm:
        yield Step(_stats_dir(plan), _lm_data(plan), make)


def train_lm(plan: Plan) -> Iterator[Step]:
    def make(folder: Path) -> None:
        from espnet_avsr.train.lm_training import LmTraining

        _mark(plan, folder)
        LmTraining(lm_config(plan), plan.run.ngpu).run(folder, _stats_dir(plan), Tokenizer(plan.token_dir).tokens, say)

    if plan.run.use_lm:
        config, folder = lm_config(plan), lm_dir(plan)
        checkpoint = folder / default_checkpoint(config)
        yield Step(folder, (folder.name, config.get("max_epoch")), make, in_place=True, is_whole=checkpoint.exists)


def measure_perplexity(plan: Plan) -> Iterator[Step]:
    def make(folder: Path) -> None:
        from espnet_avsr.train.lm_training import perplexity

        tokenizer = Tokenizer(plan.token_dir)
        for name in plan.sets[1:]:
            value = perplexity(lm_dir(plan), [tokenizer.ids(text) for text in _texts(plan, name).values()])
            write_lines(folder / name / "ppl", [f"{value:.3f}"])
            say(f"{name}: perplexity {value:.2f} for each token")

    if plan.run.use_lm:
        texts = {name: content_digest(plan.work.raw / name / "text") for name in plan.sets[1:]}
        yield Step(lm_dir(plan) / "perplexity", (stamp_of(lm_dir(plan)), texts), make)


def build_ngram(plan: Plan) -> Iterator[Step]:
    def make(folder: Path) -> None:
        from espnet_avsr.search import kenlm

        _mark(plan, folder)
        words = kenlm.build_ngram(list(_sentences(plan).values()), plan.run.ngram_num, folder)
        say(f"a {plan.run.ngram_num}-gram of {counted(words, 'word')} in {shown(_ngram_dir(plan))}")

    if has_ngram(plan):
        files = WordLm.in_folder(_ngram_dir(plan)).files
        inputs = (_text_identity(plan), plan.run.ngram_num)
        yield Step(_ngram_dir(plan), inputs, make, is_whole=lambda: all(file.exists() for file in files))


def has_ngram(plan: Plan) -> bool:
    return plan.run.use_ngram or (plan.searches_words and not plan.run.lm and not plan.downloaded)


def language_models(plan: Plan) -> tuple[Path | None, WordLm | None, list[str]]:
    """The neural model's folder and the word model that the search uses, and what they were made from."""
    if plan.downloaded and not (plan.run.use_ngram or plan.run.lm):
        return own_language_models(plan.trained_model, plan.search, plan.run.lexicon)
    if not plan.searches_words:
        fused = plan.run.use_lm and plan.search.get("search", "joint") == "joint"
        return (lm_dir(plan), None, [stamp_of(lm_dir(plan))]) if fused else (None, None, [])
    own = WordLm.in_folder(_ngram_dir(plan))
    word_lm = WordLm(plan.run.lm or own.lm, plan.run.lexicon or (None if plan.run.lm else own.lexicon))
    given = [remembered_digest(file) for file in (plan.run.lm, plan.run.lexicon) if file]
    return None, word_lm, given + ([] if plan.run.lm else [stamp_of(_ngram_dir(plan))])


def lm_config(plan: Plan) -> dict[str, Any]:
    return overridden(load_config(find_config(plan.run.lm_config)), plan.run.lm_args, "--lm_args")


def lm_dir(plan: Plan) -> Path:
    identity = digest(_lm_data(plan), what_is_learnt(lm_config(plan)))
    folder = plan.work.exp / f"lm_{as_tag(plan.run.lm_config.stem)}_{plan.token_name}_{identity[:6]}"
    return old_lm_folder(folder, _lm_data(plan), lm_config(plan)) or folder


def _ngram_dir(plan: Plan) -> Path:
    return plan.work.exp / "ngram"


def _stats_dir(plan: Plan) -> Path:
    return plan.work.exp / f"lm_stats_{plan.token_name}_{_lm_data(plan)[:6]}"


def _lm_data(plan: Plan) -> str:
    files = (plan.token_dir / "tokens.txt", plan.work.raw / plan.run.valid_set / "text")
    return digest(_text_identity(plan), [*map(content_digest, files)])


def _text_identity(plan: Plan) -> str:
    extra = [*map(remembered_digest, plan.run.lm_train_text)]
    held_out = [*map(content_digest, _held_out(plan)), plan.corpus.lang] if extra else []
    return digest(content_digest(plan.work.raw / plan.train_set / "text"), extra, held_out)


def _texts(plan: Plan, name: str) -> dict[str, str]:
    return {original(key): text for key, text in read_table(plan.work.raw / name / "text").items() if text}


def _held_out(plan: Plan) -> list[Path]:
    """The texts of every data dir but those for training, whichever of them this run scores."""
    training = {plan.run.train_set, f"{plan.run.train_set}_sp", "train", "train_sp"} - {plan.run.valid_set}
    return [file for file in sorted(plan.work.data.glob("[!.]*/text")) if file.parent.name not in training]


def _sentences(plan: Plan) -> dict[str, str]:
    """The training transcripts, and the extra text without any sentence of a held-out set."""
    lang = plan.corpus.lang
    extra = [text for file in plan.run.lm_train_text for line in _lines(file) if (text := normalize(line, lang))]
    held_out = (
        {normalize(text, lang) for file in _held_out(plan) for text in read_table(file).values()} if extra else ()
    )
    kept = [text for text in extra if text not in held_out]
    if len(kept) < len(extra):
        say(f"leaving out {counted(len(extra) - len(kept), 'sentence')} of --lm_train_text that a held-out set has")
    return _texts(plan, plan.train_set) | {f"+extra{number}": text for number, text in enumerate(kept)}


def _lines(file: Path) -> list[str]:
    """Plain lines, or Kaldi text: every line then starts with an id of its own that has a digit, - or _ in it."""
    if not (lines := [line for _, line in numbered_lines(file)]):
        raise UserError(f"--lm_train_text {shown(file)} is empty")
    firsts = {line.split()[0] for line in lines}
    has_ids = len(firsts) == len(lines) > 1 and all(re.search(r"[\d_-]", first) for first in firsts)
    return ["".join(line.split(maxsplit=1)[1:]) for line in lines] if has_ids else lines


def _mark(plan: Plan, folder: Path) -> None:
    speakers = read_table(plan.work.raw / plan.train_set / "utt2spk")
    Marks(folder / TRAINED_ON).add([*map(utterance_mark, speakers), *map(speaker_mark, set(speakers.values()))])
