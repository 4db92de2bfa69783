"""The end of stage 11: fitting what sharpens the word times of `transcribe`."""

from functools import partial
from itertools import accumulate, batched
from pathlib import Path

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.io.digest import digest
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import Step, stamp_of
from espnet_avsr.store.folder import TIMING

_UTTERANCES, _SECONDS = 400, 1500


def fit_word_times(plan: Plan) -> Step:
    return Step(plan.asr_dir / TIMING, stamp_of(plan.asr_dir), partial(_fit, plan))


def _fit(plan: Plan, folder: Path) -> None:
    """Only a model that hears and has a CTC head gets a file."""
    if not plan.model.has_ctc or "audio" not in plan.model.streams:
        return
    from espnet_avsr.align.boundaries import FILE, Boundaries
    from espnet_avsr.align.ctc_alignment import spoken_words
    from espnet_avsr.media.clip import load
    from espnet_avsr.search.ctc import CtcSearch
    from espnet_avsr.search.options import SearchOptions
    from espnet_avsr.store.decoding import Decoding

    recogniser = Decoding(plan.asr_dir, SearchOptions(search="greedy"), device=plan.run.device).load()
    assert isinstance(recogniser, CtcSearch)
    tokens, examples = read_table(plan.stats_dir / "train" / "token_int"), []
    heard = [u for u in read_data_dir(plan.stats_dir / "train", plan.work.root) if u.source.sound]
    sample = sorted(heard, key=lambda u: digest(u.id))[:_UTTERANCES]
    count = sum(total <= _SECONDS for total in accumulate(u.seconds or 0 for u in sample))
    for batch in batched(sample[:count], recogniser.batch_size):
        clips = [load(u.source, True, recogniser.info.pixels) for u in batch]
        for utterance, clip, posteriors in zip(batch, clips, recogniser.posteriors(clips), strict=True):
            ids = list(map(int, tokens[utterance.id].split()))
            examples += [(clip.sound, spoken_words(ids, posteriors))] if posteriors else []
    if boundaries := Boundaries.fit(examples):
        boundaries.save(folder / FILE)
