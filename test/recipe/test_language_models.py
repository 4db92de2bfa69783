import math
import zipfile

import pytest
import yaml
from tiny import QUICK, TINY

from espnet_avsr import Recognizer
from espnet_avsr.io.tables import read_table
from espnet_avsr.nn.checkpoint import read_checkpoint

LM = ["--use_lm", "true", "--lm_args", f"{QUICK} 3 --lm_conf unit=32 dropout_rate=0.0"]


def scores(work, pattern):
    (folder,) = work.glob(f"exp/asr_train_*/{pattern}/test")
    return (folder / "score").read_text()


def test_a_neural_lm_is_trained_measured_fused_and_packed(work, cli):
    plain = scores(work, "decode_*")
    assert "run from --stage 7" in cli.refused("run", "--stage", 12, *TINY, *LM)
    cli("run", *TINY, *LM, "--stop-stage", 14)
    (lm,) = work.glob("exp/lm_train_lm_*")
    losses = [epoch["valid"]["loss"] for epoch in read_checkpoint(lm / "checkpoint.pth")["reporter"]["stats"].values()]
    assert float((lm / "perplexity/dev/ppl").read_text()) == pytest.approx(math.exp(min(losses)), rel=1e-3)
    assert scores(work, "decode_avsr_lm_*") != plain
    (pack,) = work.glob("exp/asr_train_*/*.zip")
    assert "lm/model.safetensors" in zipfile.ZipFile(pack).namelist()
    key, video = min(read_table(work / "data/test/video.scp").items())
    assert Recognizer.load(pack).transcribe(video).text == read_table(next(work.glob("exp/*/*_lm_*/test/text")))[key]
    cli("run", "--stage", 12, *TINY, *LM, "--inference_args", "--lm_weight 0")
    assert scores(work, "decode_avsr_lm_lm_weight_0_*") == plain


@pytest.mark.parametrize("ids", [False, True])
def test_extra_text_is_normalised_and_holds_no_held_out_sentence(ids, work, cli):
    test = min(read_table(work / "data/test/text").values())
    lines = ["Түйе 2 рет келді.", "", f"{test.capitalize()}!", "Жирафтар жүр"]
    text = "\r\n".join(f"news-{n} {line}" if ids and line else line for n, line in enumerate(lines))
    (work / "more.txt").write_text(text, encoding="utf-8-sig")
    printed = cli("run", "--stage", 9, "--stop-stage", 9, "--use_ngram", "true", "--lm_train_text", "more.txt").out
    assert "leaving out 1 sentence" in printed
    words = read_table(work / "exp/ngram/words.lst")
    assert words["түйе"] == "т ү й е |"
    assert {"екі", "жирафтар"} <= words.keys()
    assert "news" not in words


@pytest.mark.parametrize("tokens", [[], ["--token_type", "bpe", "--nbpe", 45]])
def test_an_ngram_decodes_the_ctc_head_into_its_words(tokens, work, cli):
    options = [
        *TINY,
        *tokens,
        "--inference_args",
        "--word_score 9 --sure_blank 1 --beam_size_token 50 --beam_threshold 99",
    ]
    cli("run", *options, "--use_ngram", "true", "--stop-stage", 14)
    (text,) = work.glob("exp/*/decode_ngram_*/test/text")
    heard = {word for line in read_table(text).values() for word in line.split()}
    assert heard and heard <= read_table(work / "exp/ngram/words.lst").keys()
    key, video = min(read_table(work / "data/test/video.scp").items())
    assert Recognizer.load(next(work.glob("exp/*/*.zip"))).transcribe(video).text == read_table(text)[key]
    cli("run", "--stage", 12, *options, "--lm", "exp/ngram/lm.arpa")
    assert {file.read_text() for file in work.glob("exp/*/decode_ngram_*/test/text")} == {text.read_text()}
    assert "needs its words" in cli.refused("run", "--stage", 12, *options, "--lm", "exp/ngram/lm.bin")


def test_tuned_weights_reach_the_pack(work, cli):
    printed = cli("run", *TINY, "--use_ngram", "true", "--inference_args", "--tune true", "--stop-stage", 14).out
    search = yaml.safe_load(zipfile.ZipFile(next(work.glob("exp/*/*.zip"))).read("decode.yaml"))
    assert f"lm_weight {search['lm_weight']:g} and word_score {search['word_score']:g} give" in printed
    assert search["tune"] is False
