import random
import re

import pytest
from espnet2.text.build_tokenizer import build_tokenizer

from espnet_avsr.corpus.demo.sentences import sentences
from espnet_avsr.io.errors import UserError
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer, ctc_frames, joined, write_bpe_tokens, write_char_tokens

TEXTS = [normalize(text) for text in sentences(50, random.Random(0))]


@pytest.mark.parametrize("mode", ["char", "bpe", "unigram"])
def test_tokens_are_espnets_and_join_to_the_text(mode, tmp_path):
    if mode == "char":
        write_char_tokens(tmp_path, TEXTS)
    else:
        write_bpe_tokens(tmp_path, TEXTS, 50, mode)
    ours = Tokenizer(tmp_path)
    espnet = build_tokenizer("char") if mode == "char" else build_tokenizer("bpe", tmp_path / "bpe.model")
    assert [*ours.tokens[:2], ours.tokens[-1]] == ["<blank>", "<unk>", "<sos/eos>"]
    assert len(ours.tokens) == (len(set("".join(TEXTS))) + 3 if mode == "char" else 50)
    for text in TEXTS:
        assert ours.split(text) == espnet.text2tokens(text)
        assert joined(ours.tokens[number] for number in ours.ids(text)) == text
    assert ours.ids("z")[-1] == 1


@pytest.mark.parametrize("mode", ["bpe", "unigram"])
@pytest.mark.parametrize("size", [5, 10**9])
def test_an_impossible_size_names_one_that_works(mode, size, tmp_path):
    with pytest.raises(UserError, match=f"--nbpe {size} is too") as refusal:
        write_bpe_tokens(tmp_path, TEXTS, size, mode)
    advised = int(re.findall(r"\d+", str(refusal.value))[-1])
    write_bpe_tokens(tmp_path, TEXTS, advised, mode)
    assert len(Tokenizer(tmp_path).tokens) == advised


def test_a_repeat_needs_a_frame_more():
    assert ctc_frames("мектепте") == 8
    assert ctc_frames("дүкеннен") == 9
