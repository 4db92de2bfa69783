from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import TOKENS, model_of, random_clip

from espnet_avsr import UserError
from espnet_avsr.search.greedy import biased_path, greedy_path
from espnet_avsr.search.hotwords import START, HotwordBias, in_model_letters, read_hotwords
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.search.joint import JointSearch
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.text.tokens import joined

LETTERS = ["<blank>", "<space>", "а", "б"]


def total_bonus(bias, ids):
    match, total = START, 0.0
    for token in ids:
        total += bias.gains(match)[token]
        match = bias.advance(match, token)
    return total - bias.at_stake(match)


def letters_in_hotwords(text, hotword):
    return len(hotword) * sum(word.startswith(hotword) for word in text.split())


@given(st.text("аб", min_size=1, max_size=3), st.lists(st.integers(1, 3), max_size=12))
def test_only_a_whole_hotword_at_the_start_of_a_word_keeps_its_bonus(hotword, ids):
    bias = HotwordBias([hotword], LETTERS, 0.5)
    assert total_bonus(bias, ids) == 0.5 * letters_in_hotwords(joined(LETTERS[token] for token in ids), hotword)


def test_subwords_and_phrases():
    bias = HotwordBias(["нұр ата"], ["▁нұр", "▁ат", "а", "ға", "▁н", "ұр"], 1)
    assert [total_bonus(bias, ids) for ids in ([0, 1, 2], [4, 5, 1, 2, 3], [0, 1, 3], [0, 0, 1, 2])] == [6, 6, 0, 6]


@given(st.integers(0, 999))
def test_the_biased_path_is_the_best_of_all_paths(seed):
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(4), 4))

    def score(path):
        text = joined(LETTERS[token] for token, _ in groupby(path) if token)
        return log_probs[range(4), path].sum() + letters_in_hotwords(text, "аб")

    best = max(map(score, product(range(4), repeat=4)))
    assert biased_path(log_probs, 0, HotwordBias(["аб"], LETTERS, 1))[1] == pytest.approx(best)
    assert biased_path(log_probs, 0, HotwordBias(["аб"], LETTERS, 0))[0] == greedy_path(log_probs, 0)[0]


def test_the_joint_search_prefers_a_hotword():
    model = model_of("train_small").eval()
    clips = [random_clip(model, 6400, 10)]
    plain, biased = (
        JointSearch(model, SearchOptions(hotwords=hotwords, hotword_weight=3), ModelInfo()).decode(clips)[0].text
        for hotwords in ((), ("Жезик",))
    )
    assert "жезик" in biased and "жезик" not in plain


@pytest.mark.parametrize(
    "saved",
    [
        "Алматы\nНұр  Ата\n",
        "\ufeff# names\r\n\r\n Алматы \r\nНұр Ата\r\nАлматы",
        '"Алматы", «Нұр Ата»;',
        "Алматы\tНұр\xa0Ата",
    ],
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "names").write_bytes(saved.encode())
    assert read_hotwords(tmp_path / "names") == read_hotwords(["Алматы", "Нұр Ата"]) == ("Алматы", "Нұр Ата")


def test_limits_and_words_that_the_model_cannot_write(capsys, tmp_path):
    for bad in (map(str, range(10_001)), ["а" * 101], tmp_path / "missing"):
        with pytest.raises(UserError):
            read_hotwords(bad)
    assert in_model_letters(["Ёж!", "Zoom", "Да-да"], TOKENS, "kk") == ["еж", "да да"]
    assert "1 of the hotwords: Zoom" in capsys.readouterr().err
