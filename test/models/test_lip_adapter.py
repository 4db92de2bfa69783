import json

import numpy as np
import pytest
import torch
from tiny import TOKENS, model_of, random_clip

from espnet_avsr.media.clip import Clip
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.ctc_head_file import initialise_head
from espnet_avsr.nn.frozen_ctc import FrozenCtc
from espnet_avsr.nn.lip_gate import LipGate
from espnet_avsr.nn.lip_network import with_some_wrong_lips
from espnet_avsr.nn.stream import Stream
from espnet_avsr.store.loader import load_model

LIP_READER = {"type": "conv", "image_size": 24, "channels": [4, 8], "size": 16, "blocks": 1}


def adapted(towers, threshold):
    """With an adapter that is not zero, and a gate that is always open or always shut."""
    config = {
        "frontend_conf": {"video": LIP_READER},
        "model_conf": {"gate": {"noise_threshold": threshold, "agreement_threshold": -99.0}},
    }
    network = model_of("train_lips_ctc", towers, **config).eval()
    for correction in network.adapter.corrections:
        torch.nn.init.normal_(correction.out.weight, std=0.02)
    return network


@torch.no_grad()
def encoded(network, clips):
    values, lengths = network.encode(**batch_clips(clips))
    return [row[:length] for row, length in zip(values, lengths, strict=True)]


def test_only_an_open_gate_and_a_face_change_the_bases_output(towers):
    network = adapted(towers, threshold=-99.0)
    clips = [random_clip(network, 16000, 25), random_clip(network, 12800, 20, seed=1, faceless=slice(None))]
    with_face, no_face = encoded(network, clips)
    base = encoded(network.base, clips)
    assert not torch.allclose(with_face, base[0], atol=1e-2)
    assert torch.equal(no_face, base[1])
    assert all(map(torch.equal, encoded(adapted(towers, threshold=99.0), clips), base))


def test_an_utterance_does_not_depend_on_its_batch(towers):
    network = adapted(towers, threshold=-0.5)  # a new gate is then half open
    short = random_clip(network, 9000, 14, faceless=slice(3, 6))
    clips = [short, random_clip(network, 32000, 50, seed=1), Clip(lips=short.lips, face=short.face)]
    for clip, in_batch in zip(clips, encoded(network, clips), strict=True):
        torch.testing.assert_close(in_batch, encoded(network, [clip])[0], atol=1e-4, rtol=1e-4)


def test_the_ctc_forms_loss_prefers_a_token_that_comes_late_to_a_blank(towers):
    base = adapted(towers, threshold=0.0).base
    base.head.weight.copy_(10 * torch.eye(*base.head.weight.shape))
    base.head.bias.zero_()

    def emitting(*tokens):
        return torch.eye(base.head.in_features)[[TOKENS.index(token) for token in tokens]][None]

    target, lengths = emitting("а", "<blank>", "б", "<blank>", "в"), torch.tensor([4])  # the last frame is padding
    late = emitting("<blank>", "а", "<blank>", "б", "г")
    assert base.adapter_loss(late, target, lengths) < 0.01
    assert base.adapter_loss(emitting(*["<blank>"] * 5), target, lengths) > 5


def bursts(rng, count):
    """A tone that goes on and off at random, as samples, and as lip features that follow it."""
    is_on = torch.from_numpy(rng.random((count, 10)) < 0.5).repeat_interleave(3, 1).float()
    tone = torch.sin(0.2 * torch.arange(30 * 640)) * is_on.repeat_interleave(640, 1)
    return tone, Stream(torch.stack([is_on, 1 - is_on], 2), torch.ones(count, 30, dtype=torch.bool), 25)


def test_the_gate_learns_to_open_only_for_noise_with_the_right_lips():
    def sound(samples):
        return Stream(samples, torch.ones_like(samples, dtype=torch.bool), 16000)

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    gate = LipGate(lip_size=2, size=16, noise_threshold=0.0, agreement_threshold=0.0)
    optimizer = torch.optim.Adam(gate.parameters(), 1e-2)
    for _ in range(50):
        clean, lips = bursts(rng, 4)
        still = Stream(lips.values[:1, :1].expand(1, 30, 2), lips.mask[:1], 25)
        noisy = clean + 0.3 * torch.randn_like(clean)
        optimizer.zero_grad()
        gate.loss(sound(clean), sound(noisy), sound(bursts(rng, 4)[0]), lips, still).backward()
        optimizer.step()
    clean, lips = bursts(rng, 16)
    noisy = sound(clean + 0.3 * torch.randn_like(clean))
    with torch.no_grad():
        assert gate(noisy, lips).mean() == pytest.approx(1, abs=0.1)
        assert gate(noisy, bursts(rng, 16)[1]).mean() < 0.2
        assert not gate(sound(clean), lips).any()


def test_only_sound_that_can_be_understood_gets_the_wrong_lips_in_training():
    clean = torch.ones(4, 100)
    noise = torch.tensor([1.0, -1.0]).repeat(50)
    at_0_db, at_minus_10_db, at_20_db, silenced = (
        clean[0] + noise,
        clean[0] + 3.2 * noise,
        clean[0] + noise / 10,
        0 * noise,
    )
    noisy = torch.stack([at_0_db, at_minus_10_db, at_20_db, silenced])
    lips = Stream(torch.arange(4)[:, None], torch.ones(4, 1, dtype=torch.bool), 25)
    assert with_some_wrong_lips(lips, clean, noisy, share=1).values[:, 0].tolist() == [3, 1, 1, 3]
    assert with_some_wrong_lips(lips, clean, noisy, share=0).values[:, 0].tolist() == [0, 1, 2, 3]


def test_a_ctc_model_of_transformers_gives_its_head_and_its_output(towers, tmp_path):
    import transformers

    (tmp_path / "vocab.json").write_text(json.dumps({"Б": 0, "|": 1, "[PAD]": 2, "А": 3}))
    transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"), pad_token="[PAD]").save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    config = transformers.AutoConfig.from_pretrained(towers["xlsr"], vocab_size=4, pad_token_id=2)
    (theirs := transformers.Wav2Vec2ForCTC(config)).save_pretrained(tmp_path)

    to_tune = model_of("train_ctc", {"hubert": str(tmp_path)})
    initialise_head(to_tune)
    rows = [TOKENS.index(token) for token in ("б", "<space>", "<blank>", "а")]
    assert torch.equal(to_tune.ctc.ctc_lo.weight[rows], theirs.lm_head.weight)

    model = load_model(tmp_path)
    parts = model.wav2vec2_ctc()
    frozen = FrozenCtc(to_tune.audio, parts.tokens, parts.input_floor).eval()
    frozen.head = parts.head
    clip = Clip(np.random.default_rng(0).normal(0, 1e-3, 8000).astype(np.float32))  # quiet, so that the floor counts
    ours = frozen.ctc_log_probs(encoded(frozen, [clip])[0][None])[0].detach()
    assert parts.tokens == ["б", "<space>", "<blank>", "а"]
    np.testing.assert_allclose(ours, model.ctc_output().log_probs([clip])[0], atol=1e-5)
