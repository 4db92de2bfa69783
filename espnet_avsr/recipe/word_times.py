"""The end of stage 11: fitting the model that refines the word times of `transcribe`."""

from functools import partial
from itertools import accumulate, batched
from pathlib import Path

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.progress import progress
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, stamp_of
from espnet_avsr.store.folder import TIMING, read_config
from espnet_avsr.text.tokens import Tokenizer

_MAX_UTTERANCES = 400
_MAX_SECONDS = 1500


def fit_word_times(plan: Plan) -> Step:
    return Step(plan.asr_dir / TIMING, stamp_of(plan.asr_dir), partial(_fit, plan))


def _fit(plan: Plan, folder: Path) -> None:
    """Only a model with an audio stream and a CTC head gets a file."""
    if not plan.model.has_ctc or "audio" not in plan.model.streams:
        return
    if read_config(plan.asr_dir)["token_list"] != Tokenizer(plan.token_dir).tokens:  # it keeps its base's tokens
        return
    from espnet_avsr.align.boundaries import FILE, Boundaries
    from espnet_avsr.align.ctc_alignment import aligned_words
    from espnet_avsr.media.clip import load
    from espnet_avsr.search.ctc import CtcSearch
    from espnet_avsr.search.options import SearchOptions
    from espnet_avsr.store.decoding import Decoding

    search = Decoding(plan.asr_dir, SearchOptions(search="greedy"), device=plan.run.device).load()
    assert isinstance(search, CtcSearch)
    token_ids = read_table(plan.stats_dir / "train" / "token_int")
    examples = []
    sample = _sample(plan)
    for batch in batched(progress(sample, len(sample), "aligning, for word times"), search.batch_size):
        clips = [load(utterance.source, True, search.info.pixels) for utterance in batch]
        for utterance, clip, posteriors in zip(batch, clips, search.posteriors(clips), strict=True):
            if posteriors:
                ids = [int(token) for token in token_ids[utterance.id].split()]
                examples.append((clip.sound, aligned_words(ids, posteriors)))
    if boundaries := Boundaries.fit(examples):
        boundaries.save(folder / FILE)


def _sample(plan: Plan) -> list[Utterance]:
    """A fixed sample of the training utterances that have sound."""
    with_sound = [u for u in read_data_dir(plan.stats_dir / "train", plan.work.root) if u.source.sound]
    sample = sorted(with_sound, key=lambda utterance: digest(utterance.id))[:_MAX_UTTERANCES]
    total_seconds = accumulate(utterance.seconds or 0 for utterance in sample)
    return [utterance for utterance, total in zip(sample, total_seconds, strict=True) if total <= _MAX_SECONDS]
