import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_avsr.corpus.sets import SETS
from espnet_avsr.corpus.split import extend_split
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import Source


def corpus_of(durations):
    return [
        Utterance(f"s{speaker}-{clip}", f"s{speaker}", "а", Source("a.wav", None), seconds)
        for speaker, clips in enumerate(durations)
        for clip, seconds in enumerate(clips)
    ]


@given(st.lists(st.lists(st.floats(0, 100), min_size=1, max_size=4), min_size=3, max_size=12), st.randoms())
def test_any_corpus_splits_by_speaker_whatever_its_order(durations, rng):
    utterances = corpus_of(durations)
    split = extend_split(utterances, {}, "speaker")
    assert set(split.values()) == set(SETS)
    assert len({(u.speaker, split[u.id]) for u in utterances}) == len(durations)
    assert extend_split(rng.sample(utterances, len(utterances)), {}, "speaker") == split


@pytest.mark.parametrize("by", ["speaker", "utterance"])
def test_shares_are_80_10_10_by_duration(by):
    rng = random.Random(0)
    utterances = corpus_of([[rng.uniform(1, 9)] * rng.randint(1, 40) for _ in range(60)])
    split, total = extend_split(utterances, {}, by), sum(u.seconds for u in utterances)
    shares = [sum(u.seconds for u in utterances if split[u.id] == name) / total for name in SETS]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.005)


def test_too_few_speakers_names_the_way_out():
    with pytest.raises(UserError, match="--split utterance"):
        extend_split(corpus_of([[1] * 9] * 2), {}, "speaker")


def test_dev_and_test_stay_as_the_corpus_grows():
    before = extend_split(corpus_of([[1]] * 10), {}, "speaker")
    after = extend_split(corpus_of([[1, 1]] * 12), before, "speaker")
    assert after.items() >= before.items()
    for speaker in range(12):
        held_out = before.get(f"s{speaker}-0", "train") != "train"
        assert after[f"s{speaker}-1"] == ("none" if held_out else "train")
