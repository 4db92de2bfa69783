import json
import random
import re

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr.cli.main import main
from espnet_avsr.punctuation.labels import LABELS, labelled
from espnet_avsr.punctuation.punctuator import Punctuator
from espnet_avsr.punctuation.sentences import read_sentences

NOUNS = [first + second for first in "бқжтсмнш" for second in ("ала", "әке", "өрі", "ұңқ")]


@pytest.fixture(scope="module")
def trained_model(tmp_path_factory):
    """A narrow BERT, trained on a language in which each mark follows from a word."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, rng = tmp_path_factory.mktemp("punctuation"), random.Random(0)
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "келді", "ме", "иә", "абай", "екі", *NOUNS]
    BertTokenizer({word: n for n, word in enumerate(words)}, do_lower_case=False).save_pretrained(folder / "bert")
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(words), **size)).save_pretrained(folder / "bert")
    ends = ["келді.", "Абай келді.", "ме?"]
    lines = [f"{rng.choice(['Иә, ', 'Абай '])}{' '.join(rng.sample(NOUNS, 3))} {rng.choice(ends)}" for _ in range(1500)]
    (folder / "text").write_text("\n".join(lines))
    options = [
        "--encoder",
        folder / "bert",
        "--out",
        folder / "model",
        "--lr",
        0.005,
        "--max_epoch",
        12,
        "--batch_size",
        4,
    ]
    assert main(["punctuate", "train", *map(str, [folder / "text", *options])]) == 0
    return folder / "model"


def test_labels():
    assert labelled("«Ал», – деді Қ. Тоқаев (ыы) АҚШ-та 2,5% ма?!", "kk") == [
        *[("ал", "A,"), ("деді", "a"), ("қ", "A"), ("тоқаев", "A"), ("ақш", "U"), ("та", "a")],
        *[(word, "a") for word in ("екі", "бүтін", "оннан", "бес", "пайыз")],
        ("ма", "a?"),
    ]


def test_no_held_out_sentence_has_a_twin_in_training(data):
    from rapidfuzz import fuzz, process

    split = read_sentences([data / "text/kk_news.txt"])
    train, test = (
        [" ".join(word for word, _ in s) for own in split[name].values() for s in own] for name in ("train", "test")
    )
    long = [sentence for sentence in test if len(sentence.split()) >= 8]
    assert len(long) > 300
    assert (process.cdist(long, train, scorer=fuzz.ratio, score_cutoff=90).max(1) > 0).mean() < 0.01


def test_it_learns_and_reports_beside_the_baseline(trained_model):
    scores = json.loads((trained_model / "scores.json").read_text())["all"]
    assert all(mark["f1"] > 0.95 and mark["count"] > 10 for mark in scores["model"].values())
    assert scores["baseline"].keys() == scores["model"].keys()


def test_apply_over_many_windows(trained_model, cli, tmp_path):
    (tmp_path / "in").write_text("иә бала абай келді абай қала ме " * 100 + "\r\n\r\nабай екі бала келді\n")
    long, empty, short = cli(
        "punctuate", "apply", tmp_path / "in", "--model", trained_model, "--digits"
    ).out.splitlines()
    assert long.count("Иә, бала Абай келді. Абай қала ме?") >= 95  # so small a model has its quirks
    assert (len(long.split()), empty) == (700, "")
    assert re.fullmatch("Абай 2.? .ала келді.", short)


def test_it_never_changes_a_word(trained_model):
    punctuator = Punctuator.load(trained_model)

    @settings(max_examples=40)
    @given(st.lists(st.one_of(st.sampled_from(["иә", "ме", "ß", "ﬁ", "[SEP]", "2,5"]), st.text(min_size=1))))
    def check(typed):
        words = " ".join(typed).split()
        for word, found in zip(words, punctuator.punctuate([words])[0], strict=True):
            assert found.lower() in [f"{word}{mark}".lower() for mark in ("", ",", ".", "?")]

    check()


def test_only_a_name_keeps_its_capital_after_a_comma(trained_model, monkeypatch):
    punctuator = Punctuator.load(trained_model)
    assert {"бала", "келді"} <= punctuator.common_words and "абай" not in punctuator.common_words

    def after_comma(word, p_full_stop, p_capital):
        probabilities = torch.zeros(2, len(LABELS))
        probabilities[0, [LABELS.index("a,"), LABELS.index("a.")]] = torch.tensor([1 - p_full_stop, p_full_stop])
        probabilities[1, [LABELS.index("a."), LABELS.index("A.")]] = torch.tensor([1 - p_capital, p_capital])
        monkeypatch.setattr(punctuator, "_probabilities", lambda texts: [probabilities])
        return " ".join(punctuator.punctuate([["иә", word]])[0])

    assert after_comma("сәуле", p_full_stop=0.45, p_capital=0.6) == "Иә, сәуле."
    assert after_comma("сәуле", p_full_stop=0.45, p_capital=0.95) == "Иә, Сәуле."
    assert after_comma("бала", p_full_stop=0.1, p_capital=0.95) == "Иә, бала."


def test_a_comma_that_the_text_has_already_starts_no_sentence(trained_model):
    (words,) = Punctuator.load(trained_model).punctuate([["абай", "бала", "келді,", "иә", "қала", "келді"]])
    assert words[2:4] == ["келді,", "иә,"]


def test_bad_input(cli, tmp_path, trained_model):
    (tmp_path / "plain").write_text("бала келді\n" * 50)
    assert "no punctuation" in cli.refused("punctuate", "train", tmp_path / "plain", "--out", tmp_path / "new")
    assert "there already" in cli.refused("punctuate", "train", tmp_path / "plain", "--out", trained_model)
    assert "punctuate train" in cli.refused(
        "punctuate", "apply", tmp_path / "plain", "--model", trained_model.parent / "bert"
    )


def test_transcribe_uses_it(trained_model, narrow_release, tiny_corpus):
    from espnet_avsr import Recognizer

    video = next(tiny_corpus.glob("*/*.mp4"))
    plain, written = (Recognizer.load(narrow_release, punctuation=m).transcribe(video) for m in (None, trained_model))
    assert written.text[0].isupper() or not written.text[0].isalpha()
    assert written.text[-1] in ".?"
    assert [(w.text.lower().rstrip(",.?"), w.start) for w in written.words] == [(w.text, w.start) for w in plain.words]
