"""Stages 6 to 9: the neural language model, and the word n-gram."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from espnet_avsr.config.files import find_config, load_config, overridden
from espnet_avsr.corpus.clip_names import original
from espnet_avsr.io.digest import content_digest, digest, remembered_digest
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.ownership import move_to_backup
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.recipe.downloaded import as_tag, own_language_models
from espnet_avsr.recipe.erased import TRAINED_ON, Marks, speaker_mark, utterance_mark
from espnet_avsr.recipe.identity import what_is_learnt
from espnet_avsr.recipe.lm_text import RULE_VERSION, HeldOutText, read_lines
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.search.options import WordLm
from espnet_avsr.store.folder import default_checkpoint
from espnet_avsr.store.migrations import old_lm_folder
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer

_MAX_SENTENCE_TOKENS = 400  # a longer line, such as a paragraph, is learnt in parts


def collect_lm_stats(plan: Plan) -> Iterator[Step]:
    if plan.run.use_lm:
        yield Step(_stats_dir(plan), _lm_data(plan), partial(_write_stats, plan))


def train_lm(plan: Plan) -> Iterator[Step]:
    if plan.run.use_lm:
        config = lm_config(plan)
        folder = lm_dir(plan)
        checkpoint = folder / default_checkpoint(config)
        inputs = (folder.name, config.get("max_epoch"))
        yield Step(folder, inputs, partial(_train, plan), in_place=True, is_whole=checkpoint.exists)


def measure_perplexity(plan: Plan) -> Iterator[Step]:
    if plan.run.use_lm:
        texts = {name: content_digest(plan.work.raw / name / "text") for name in plan.sets[1:]}
        yield Step(lm_dir(plan) / "perplexity", (stamp_of(lm_dir(plan)), texts), partial(_write_perplexities, plan))


def build_ngram(plan: Plan) -> Iterator[Step]:
    if has_ngram(plan):
        files = WordLm.in_folder(plan.work.ngram).files
        inputs = (_text_identity(plan), plan.run.ngram_num)
        yield Step(plan.work.ngram, inputs, partial(_write_ngram, plan), is_whole=lambda: all(map(Path.exists, files)))


def has_ngram(plan: Plan) -> bool:
    return plan.run.use_ngram or (plan.searches_words and not plan.run.lm and not plan.model_with_own_search)


def language_models(plan: Plan) -> tuple[Path | None, WordLm | None, list[str]]:
    """The neural model's folder and the word model that the search uses, and what they were made from."""
    if plan.model_with_own_search and not (plan.run.use_ngram or plan.run.lm):
        return own_language_models(plan.model_with_own_search, plan.search, plan.run.lexicon)
    if not plan.searches_words:
        if plan.run.use_lm and plan.search.get("search", "joint") == "joint":
            return lm_dir(plan), None, [stamp_of(lm_dir(plan))]
        return None, None, []
    given = [remembered_digest(file) for file in (plan.run.lm, plan.run.lexicon) if file]
    if plan.run.lm:
        return None, WordLm(plan.run.lm, plan.run.lexicon), given
    own = WordLm.in_folder(plan.work.ngram)
    return None, WordLm(own.lm, plan.run.lexicon or own.lexicon), [*given, stamp_of(plan.work.ngram)]


def lm_config(plan: Plan) -> dict[str, Any]:
    return overridden(load_config(find_config(plan.run.lm_config)), plan.run.lm_args, "--lm_args")


def lm_dir(plan: Plan) -> Path:
    identity = digest(_lm_data(plan), what_is_learnt(lm_config(plan)))
    folder = plan.work.exp / f"lm_{as_tag(plan.run.lm_config.stem)}_{plan.token_name}_{identity[:6]}"
    return old_lm_folder(folder, _lm_data(plan), lm_config(plan)) or folder


def _write_stats(plan: Plan, folder: Path) -> None:
    tokenizer = Tokenizer(plan.token_dir)
    for part, texts in {"train": _training_text(plan), "valid": _transcripts(plan, plan.run.valid_set)}.items():
        rows = {}
        for key, text in texts.items():
            token_ids = tokenizer.ids(text)
            for start in range(0, len(token_ids), _MAX_SENTENCE_TOKENS):
                rows[f"{key}+{start}" if start else key] = token_ids[start : start + _MAX_SENTENCE_TOKENS]
        write_table(folder / part / "token_int", {key: " ".join(map(str, row)) for key, row in rows.items()})
        write_lines(folder / part / "text_shape", (f"{key} {len(rows[key])}" for key in sorted(rows, key=digest)))
        say(f"{part}: {counted(len(texts), 'sentence')}, {counted(sum(map(len, rows.values())), 'token')}")


def _train(plan: Plan, folder: Path) -> None:
    from espnet_avsr.train.lm_training import LmTraining

    _record_speakers(plan, folder)
    LmTraining(lm_config(plan), plan.run.ngpu).run(folder, _stats_dir(plan), Tokenizer(plan.token_dir).tokens, say)


def _write_perplexities(plan: Plan, folder: Path) -> None:
    from espnet_avsr.train.lm_training import perplexity

    tokenizer = Tokenizer(plan.token_dir)
    for name in plan.sets[1:]:
        value = perplexity(lm_dir(plan), [tokenizer.ids(text) for text in _transcripts(plan, name).values()])
        write_lines(folder / name / "ppl", [f"{value:.3f}"])
        say(f"{name}: perplexity {value:.2f} for each token")


def _write_ngram(plan: Plan, folder: Path) -> None:
    from espnet_avsr.search import kenlm

    _record_speakers(plan, folder)
    words = kenlm.build_ngram(list(_training_text(plan).values()), plan.run.ngram_num, folder)
    say(f"a {plan.run.ngram_num}-gram of {counted(words, 'word')} in {shown(plan.work.ngram)}")
    if any(not (folder / file.name).exists() for file in plan.work.ngram.glob("[!.]*")):
        say(
            f"{shown(plan.work.ngram)} had files of your own, so it is kept as {shown(move_to_backup(plan.work.ngram))}"
        )


def _stats_dir(plan: Plan) -> Path:
    return plan.work.exp / f"lm_stats_{plan.token_name}_{_lm_data(plan)[:6]}"


def _lm_data(plan: Plan) -> str:
    """A digest of the neural model's text, valid set and tokens."""
    files = (plan.token_dir / "tokens.txt", plan.work.raw / plan.run.valid_set / "text")
    return digest(_text_identity(plan), [content_digest(file) for file in files])


def _text_identity(plan: Plan) -> str:
    """A digest of all that `_training_text` depends on."""
    extra = [remembered_digest(file) for file in plan.run.lm_train_text]
    removed = [*map(content_digest, _held_out_tables(plan)), plan.corpus.lang, RULE_VERSION] if extra else []
    return digest(content_digest(plan.work.raw / plan.train_set / "text"), extra, removed)


def _transcripts(plan: Plan, name: str) -> dict[str, str]:
    return {original(key): text for key, text in read_table(plan.work.raw / name / "text").items() if text}


def _held_out_tables(plan: Plan) -> list[Path]:
    """The `text` of every data dir but those for training, whichever of them this run scores."""
    training = {plan.run.train_set, f"{plan.run.train_set}_sp", "train", "train_sp"} - {plan.run.valid_set}
    return [file for file in sorted(plan.work.data.glob("[!.]*/text")) if file.parent.name not in training]


def _training_text(plan: Plan) -> dict[str, str]:
    """The training transcripts, and the extra text without what a held-out set has."""
    transcripts = _transcripts(plan, plan.train_set)
    if not plan.run.lm_train_text:
        return transcripts
    lang = plan.corpus.lang
    references = (text for table in _held_out_tables(plan) for text in read_table(table).values())
    held_out = HeldOutText((normalize(text, lang) for text in references), lang)
    extra = [sentence for file in plan.run.lm_train_text for sentence in held_out.without(read_lines(file))]
    if held_out.removed:
        say(f"leaving out {counted(held_out.removed, 'sentence')} of --lm_train_text that a held-out set has")
    return transcripts | {f"+extra{number}": sentence for number, sentence in enumerate(extra)}


def _record_speakers(plan: Plan, folder: Path) -> None:
    """So that `corpus erase` can find the models of a person's words."""
    speakers = read_table(plan.work.raw / plan.train_set / "utt2spk")
    Marks(folder / TRAINED_ON).add([*map(utterance_mark, speakers), *map(speaker_mark, set(speakers.values()))])
