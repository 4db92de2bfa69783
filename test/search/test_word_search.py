import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr.align.ctc_alignment import aligned_words
from espnet_avsr.config.files import SHIPPED, load_config
from espnet_avsr.io.errors import UserError
from espnet_avsr.search.interface import Posteriors
from espnet_avsr.search.kenlm import build_ngram
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.tuning import tuned
from espnet_avsr.search.word_search import WordSearch
from espnet_avsr.text.tokens import canonical

SYMBOLS = [*"-|алмбепт", "<blank>"]
CARD, PRUNED = (SearchOptions.of(load_config(SHIPPED / f"decode_{name}.yaml")) for name in ("card", "ngram"))


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    build_ngram(["бала мал"] * 20 + ["ат-ат ет", "пата алма", "бата ал", "алла"], 2, folder)
    return WordLm.in_folder(folder)


def spelling(frames, symbols=SYMBOLS, noise=0.0, seed=0):
    """Log-probabilities with a frame for each of `frames`: a symbol, two that are equally likely, or . for a blank."""
    logits = np.random.default_rng(seed).normal(0, noise, (len(frames), len(symbols)))
    for row, frame in zip(logits, frames, strict=True):
        row[[symbols.index("<blank>" if each == "." else each) for each in frame]] += 12
    return torch.tensor(logits).float().log_softmax(1).numpy()


def search_of(lm, options=PRUNED):
    return WordSearch(canonical(SYMBOLS), len(SYMBOLS) - 1, None, lm, options)


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_the_cards_settings_give_the_words_of_torchaudios_decoder(lm, seed):
    from torchaudio.models.decoder import ctc_decoder

    settings = {"beam_size": 1000, "beam_threshold": 15, "lm_weight": 1.2, "word_score": 1.0, "sil_score": -0.2}
    theirs = ctc_decoder(str(lm.lexicon), SYMBOLS, str(lm.lm), blank_token="<blank>", **settings)
    log_probs = np.vstack([spelling("..ба.ла|.ат-ат|ал.ла|", noise=4, seed=seed), spelling("|.")])
    assert search_of(lm, CARD).search(log_probs)[0].split() == theirs(torch.from_numpy(log_probs)[None])[0][0].words


def test_the_lm_settles_a_doubt_and_the_last_word_needs_no_separator(lm):
    text, ids, _ = search_of(lm).search(spelling([*".....", "бп", "а", "лт", *"а|....мал"]))
    assert (text, "".join(SYMBOLS[n] for n in ids)) == ("бала мал", "бала|мал")


def test_skipping_sure_blanks_keeps_a_double_letter_and_a_hyphen_is_a_letter(lm):
    assert search_of(lm).search(spelling("...ал.....ла|ат-ат..."))[0] == "алла ат-ат"


def test_subwords(lm):
    pieces, split = ["<blank>", "▁ба", "ла", "▁мал"], {"бала": ["▁ба", "ла"], "мал": ["▁мал"]}
    search = WordSearch(pieces, 0, lambda word: split.get(word, ["?"]), lm, PRUNED)
    assert search.search(spelling([".", ["▁ба"], ["ла"], ["ла"], ".", ["▁мал"]], pieces))[:2] == ("бала мал", (1, 2, 3))


@pytest.mark.parametrize("lexicon", ["бала\r\n\r\nмал\r\nzebra\r\n", "\ufeffбала Б А Л А |\nмал\tм а л\nzebra z |"])
def test_lexicons_as_people_save_them(lexicon, lm, tmp_path, capsys):
    (tmp_path / "words").write_bytes(lexicon.encode())
    assert search_of(WordLm(lm.lm, tmp_path / "words")).search(spelling("бала|мал"))[0] == "бала мал"
    assert "cannot spell 1 of its words, such as zebra" in capsys.readouterr().err


def test_a_file_that_is_no_language_model(lm):
    for files in (WordLm(lm.lexicon), WordLm(lm.lexicon, lm.lexicon)):
        with pytest.raises(UserError, match="ARPA"):
            search_of(files)


def test_tuning_lowers_a_weight_that_overrules_the_sound(lm):
    heavy = SearchOptions(search="ngram", lm_weight=50, beam_threshold=500, beam_size=500)
    search, log_probs = search_of(lm, heavy), spelling("бата|.ал")
    assert search.search(log_probs)[0] != "бата ал"
    best, rate = tuned(search, heavy, [log_probs], ["бата ал"])
    assert (rate, best.lm_weight < 50) == (0, True)


def test_word_times_and_confidences():
    log_probs = spelling([*"..", "бп", *"а.ла|.....ет", *"." * 40, "е"])
    ids = [SYMBOLS.index(symbol) for symbol in "бала|ете"]
    doubtful, sure = aligned_words(ids, Posteriors(log_probs, 50, canonical(SYMBOLS), len(SYMBOLS) - 1))
    assert (doubtful.text, doubtful.letter_times) == ("бала", [0.04, 0.06, 0.1, 0.12])
    assert sure.letter_times == pytest.approx([0.26, 0.28, 0.36])  # a last letter that CTC put off is brought back
    assert doubtful.confidence < 0.5 < 0.99 < sure.confidence


def test_a_hotword_needs_no_place_in_the_lexicon_or_the_lm(lm):
    search = WordSearch(canonical(SYMBOLS), len(SYMBOLS) - 1, None, lm, PRUNED, ["пет", "бет ал", "мал"])
    for said in ("бала|пет|мал", "бет|ал|ет", "бата|ал"):
        text, ids, _ = search.search(spelling(said))
        assert (text, "".join(SYMBOLS[n] for n in ids)) == (said.replace("|", " "), said)
    assert search_of(lm).search(spelling("бала|пет|мал"))[0] != "бала пет мал"


def test_a_large_lexicon_is_cached_by_its_content_and_remade_if_damaged(lm, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    lexicon, entries = tmp_path / "words", tmp_path / "espnet-avsr/converted"

    def words_with(first_word):
        lexicon.write_text(f"{first_word}\nмал" + " " * 2**20)
        return search_of(WordLm(lm.lm, lexicon)).search(spelling([*"ба", "лт", *"а|мал"]))[0]

    assert [words_with(word) for word in ("бала", "бата", "бала")] == ["бала мал", "бата мал", "бала мал"]
    assert len(list(entries.iterdir())) == 2
    for file in entries.glob("*/keys.npy"):
        file.write_bytes(b"cut off")
    assert words_with("бата") == "бата мал"
