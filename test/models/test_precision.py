import json

import numpy as np
import pytest
import torch
import transformers

from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import read_sound
from espnet_avsr.search.greedy import greedy_path
from espnet_avsr.store.loader import load_model

SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32, "vocab_size": 8}
WAVEFORM = {**SIZE, "conv_dim": [32] * 7, "num_conv_pos_embedding_groups": 2}
SEW = {**WAVEFORM, "conv_dim": [32] * 13}
LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
NESTED = {"vocab_size": 8, "pad_token_id": 0, "encoder_config": SIZE}
EXTRACTORS = {
    "wav2vec2-bert": "SeamlessM4T",
    "parakeet_ctc": "Parakeet",
    "lasr_ctc": "Lasr",
    "granite_speech5_ctc": "GraniteSpeech5",
    "omniasr_ctc": "OmniASR",
}
ARCHITECTURES = {
    "wav2vec2 base": ("wav2vec2", WAVEFORM),
    "wav2vec2 large": ("wav2vec2", WAVEFORM | LARGE),
    "wav2vec2 with adapters": ("wav2vec2", WAVEFORM | LARGE | {"adapter_attn_dim": 4, "add_adapter": True}),
    "hubert": ("hubert", WAVEFORM),
    "hubert with batch norm": ("hubert", WAVEFORM | {"conv_pos_batch_norm": True, "feat_proj_layer_norm": False}),
    "wavlm": ("wavlm", WAVEFORM),
    "unispeech": ("unispeech", WAVEFORM),
    "unispeech-sat": ("unispeech-sat", WAVEFORM | LARGE),
    "data2vec": ("data2vec-audio", WAVEFORM),
    "conformer": ("wav2vec2-conformer", WAVEFORM),
    "sew": ("sew", SEW),
    "sew-d": ("sew-d", SEW),
    "w2v-bert": ("wav2vec2-bert", SIZE),
    "parakeet": ("parakeet_ctc", NESTED),
    "lasr": ("lasr_ctc", NESTED),
    "granite": ("granite_speech5_ctc", NESTED),
    "omniasr": ("omniasr_ctc", {"vocab_size": 8, "pad_token_id": 0, "audio_config": WAVEFORM}),
}


def saved_model(folder, model_type, settings):
    torch.manual_seed(0)
    net = transformers.AutoModelForCTC.from_config(transformers.AutoConfig.for_model(model_type, **settings))
    with torch.no_grad():
        for weight in net.parameters():  # biases start at zero, which would hide a missing one
            weight += 0.05 * torch.randn_like(weight)
    net.save_pretrained(folder)
    (folder / "vocab.json").write_text(
        json.dumps({c: n for n, c in enumerate(["<pad>", "<s>", "</s>", "<unk>", *"|abc"])})
    )
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    getattr(transformers, EXTRACTORS.get(model_type, "Wav2Vec2") + "FeatureExtractor")().save_pretrained(folder)
    return folder


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_fewer_bits_give_nearly_what_float32_gives(name, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("espnet_avsr.runtime.device.gains_from_bf16", lambda _: True)  # any CPU can emulate it
    folder, rng = saved_model(tmp_path, *ARCHITECTURES[name]), np.random.default_rng(0)
    clips = [Clip(rng.normal(0.1, 0.3, samples).astype(np.float32)) for samples in (1, 7759, 7760, 8080, 16_161)]
    exact, *rounded = (load_model(folder).ctc_output("cpu", precision) for precision in ("fp32", "auto", "int8"))
    assert len(exact.log_probs(clips[-1:])[0]) == pytest.approx(exact.rate * 1.01, abs=4)
    for model in rounded:
        assert model.rate == exact.rate
        assert np.isfinite(model.log_probs(clips[:1])[0]).all()
        for found, expected in zip(model.log_probs(clips[1:]), exact.log_probs(clips[1:]), strict=True):
            assert found.shape == expected.shape
            assert np.linalg.norm(found - expected) < 0.15 * np.linalg.norm(expected - expected.mean(0))
    assert (tmp_path / "cache").exists() == (name in ("wav2vec2 base", "wav2vec2 large", "hubert"))


def test_a_cpu_without_bf16_runs_the_published_layout_in_int8(stand_in, data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("espnet_avsr.runtime.device.gains_from_bf16", lambda _: False)
    clip = Clip(read_sound(str(data / "librispeech/1320/122612/1320-122612-0014.flac")))
    model = load_model(stand_in).ctc_output("cpu", "auto")
    ids, _ = greedy_path(model.log_probs([clip])[0], model.blank)
    said = "the examination however resulted in no discovery"
    assert "".join(model.tokens[n] for n in ids).replace("<space>", " ").split() == said.split()
    assert list(tmp_path.glob("espnet-avsr/converted/wav2vec2-*"))
