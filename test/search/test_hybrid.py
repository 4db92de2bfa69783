import subprocess
import sys

import numpy as np
import pytest
import torch
from espnet2.legacy.nets.batch_beam_search import BatchBeamSearch
from espnet2.legacy.nets.scorers.ctc import CTCPrefixScorer
from tiny import model_of, random_clip

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.search.joint import JointSearch, beam_search
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.store.language_model import build_lm


def stock_search(model, beam, ctc_weight, lm=None):
    scorers = {"lm": lm, "decoder": model.decoder, "ctc": CTCPrefixScorer(model.ctc, model.eos)}
    weights = {"lm": 0.8, "decoder": 1 - ctc_weight, "ctc": ctc_weight}
    key = None if ctc_weight == 1 else "full"
    return BatchBeamSearch(scorers, weights, beam, model.vocab_size, model.sos, model.eos, pre_beam_score_key=key)


@pytest.mark.parametrize(("beam", "ctc_weight"), [(1, 0.3), (4, 0.3), (10, 0.7), (4, 0.0), (4, 1.0)])
@pytest.mark.parametrize("decoder", [{"num_blocks": 2}, {"qk_norm": True}, {"normalize_before": False}])
@torch.inference_mode()
def test_search_equals_stock_espnet_alone_and_in_a_batch(beam, ctc_weight, decoder):
    model = model_of("train_small", decoder_conf=decoder).eval()
    lengths = torch.tensor([30, 17, 24])
    frames = 4 * torch.randn(3, 30, 96)
    ours = beam_search(model, SearchOptions(beam_size=beam, ctc_weight=ctc_weight))
    together = ours(frames, x_lengths=lengths)
    for x, length, batched in zip(frames, lengths, together, strict=True):
        expected = stock_search(model, beam, ctc_weight)(x[:length])[0]
        for found in (batched[0], ours(x[None, :length], x_lengths=length[None])[0][0]):
            assert found.yseq.tolist() == expected.yseq.tolist()
            assert found.score.item() == pytest.approx(expected.score.item(), abs=1e-3)


@pytest.mark.parametrize(
    "lm", [{"lm": "seq_rnn", "lm_conf": {"unit": 16}}, {"lm": "transformer", "lm_conf": {"layer": 1}}]
)
@torch.inference_mode()
def test_shallow_fusion_equals_stock_espnet(lm):
    model = model_of("train_small").eval()
    lm = build_lm({**lm, "token_list": model.token_list}).lm.eval()
    frames, lengths = 4 * torch.randn(2, 24, 96), torch.tensor([24, 15])
    together = beam_search(model, SearchOptions(beam_size=4, lm_weight=0.8), lm)(frames, x_lengths=lengths)
    for x, length, found in zip(frames, lengths, together, strict=True):
        expected = stock_search(model, 4, 0.3, lm)(x[:length])[0]
        assert found[0].yseq.tolist() == expected.yseq.tolist()
        assert found[0].score.item() == pytest.approx(expected.score.item(), abs=1e-3)
        assert expected.scores["lm"] < 0


@torch.inference_mode()
def test_a_ctc_hypothesis_scores_what_the_ctc_loss_says():
    model = model_of("train_small").eval()
    frames = 30 * torch.randn(1, 200, 96)
    best = beam_search(model, SearchOptions(beam_size=4, ctc_weight=1.0))(frames)[0][0]
    labels = best.yseq[None, 1:-1]
    log_probs = model.ctc.log_softmax(frames).transpose(0, 1).double()
    loss = torch.nn.functional.ctc_loss(log_probs, labels, [200], [labels.shape[1]], reduction="sum")
    assert best.score.item() == pytest.approx(-loss.item(), abs=1e-3)


def test_a_beam_wider_than_the_vocabulary_and_a_clip_with_no_stream():
    model = model_of("train_small").eval()
    heard, empty = JointSearch(model, SearchOptions(beam_size=50), ModelInfo()).decode(
        [random_clip(model, 3200, 5), Clip()]
    )
    assert heard.posteriors.log_probs.shape == (10, model.vocab_size)
    assert np.exp(heard.posteriors.log_probs).sum(1) == pytest.approx(1, abs=1e-4)
    assert (empty.text, empty.posteriors) == ("", None)


def test_removing_the_only_stream_is_refused():
    with pytest.raises(UserError, match="no stream"):
        JointSearch(model_of("train_small_audio_only"), SearchOptions(without="audio"), ModelInfo())


def test_decoding_does_not_import_the_compiler_of_torch():
    script = (
        "import sys; from espnet_avsr.runtime.startup import import_espnet_without_compiler\n"
        "import_espnet_without_compiler()\n"
        "import torch, espnet_avsr.search.joint, espnet_avsr.nn.hybrid_parts\n"
        "print('torch._dynamo' in sys.modules, torch.compiler.disable.__module__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False torch.compiler\n"
