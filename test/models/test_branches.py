"""Pretrained branches against the code that they come from."""

from zlib import crc32

import numpy as np
import pytest
import torch
import transformers
from tiny import model_of, random_clip

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.sound import read_sound
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.frontends.auto_avsr import AutoAvsr
from espnet_avsr.nn.frontends.wav2vec2 import Wav2Vec2
from espnet_avsr.nn.frontends.whisper_encoder import WhisperEncoder
from espnet_avsr.nn.stream import Stream
from espnet_avsr.train.dataset import collate


def whole(values, rate):
    return Stream(values, torch.ones(values.shape[:2], dtype=torch.bool), rate)


def made_up_weight(key, shape):
    uniform = np.random.default_rng(crc32(key.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return torch.tensor(uniform * np.sqrt(3 / np.prod(shape[1:])), dtype=torch.float32)
    return torch.tensor(key.endswith(("weight", "running_var")) + 0.1 * uniform, dtype=torch.float32)


@torch.no_grad()
def test_auto_avsr_gives_the_outputs_of_its_own_code(data, tmp_path):
    rows = [line.split("\t") for line in (data / "auto_avsr/weights.tsv").read_text().splitlines()]
    shapes = {key: [int(n) for n in shape.split("x") if n] for key, shape in rows}
    # The decoder is large and unused, so one value stands for each of its weights.
    weights = {key: made_up_weight(key, [] if key.startswith("decoder.") else shape) for key, shape in shapes.items()}
    torch.save(weights, tmp_path / "vsr.pth")
    branch, expected = AutoAvsr(str(tmp_path / "vsr.pth")), np.load(data / "auto_avsr/outputs.npz")
    (tmp_path / "vsr.pth").unlink()
    frames = torch.tensor(np.random.default_rng(0).standard_normal((1, 20, 88, 88)), dtype=torch.float32)
    assert branch.tower.net.frontend(frames)[0].numpy() == pytest.approx(expected["frontend"], abs=1e-3)
    crops = torch.nn.functional.pad((frames * 0.165 + 0.421) * 255, (4, 4, 4, 4))[..., None]
    assert branch(whole(crops, 25)).values[0].numpy() == pytest.approx(expected["encoder"], abs=1e-3)


def test_another_file_is_not_taken_for_auto_avsr(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match="not a lip reader of auto_avsr"):
        AutoAvsr(str(tmp_path / "other.pth"))


@torch.no_grad()
def test_whispers_encoder_gives_the_output_of_transformers_on_a_whole_window(data):
    sound = np.resize(read_sound(str(data / "awkward/reference.mp4")), 30 * 16_000)
    sound = sound / sound.std()
    features = transformers.WhisperFeatureExtractor()(sound * 0.1, sampling_rate=16_000, return_tensors="pt")
    expected = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder(features.input_features)
    found = WhisperEncoder("openai/whisper-tiny", 2).eval().features(whole(torch.from_numpy(sound)[None], 16_000))
    # The last frames differ a little: transformers mirrors the sound there, and we add silence.
    torch.testing.assert_close(found.values[:, :-5], expected.last_hidden_state[:, :-5], atol=0.02, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize(("name", "frozen"), [("hubert", 5), ("xlsr", 5), ("xlsr", None)])
def test_cached_lower_layers_give_the_same_features(name, frozen, towers):
    branch, sound = Wav2Vec2(towers[name], frozen).eval(), whole(torch.randn(1, 5000), 16_000)
    lower = branch.frozen_features(sound)
    padded = Stream(*(torch.cat([each, torch.zeros_like(each)], 1) for each in (lower.values, lower.mask)), 50)
    torch.testing.assert_close(
        branch.from_frozen_features(padded).values[:, :15], branch.features(sound).values, atol=1e-4, rtol=0
    )


@torch.no_grad()
def test_a_ctc_model_has_as_many_steps_as_wav2vec2_gives(towers):
    model = model_of("train_ctc", towers).eval()
    clips = [random_clip(model, samples, 0) for samples in (16_000, 8001)]
    encoded, lengths = model.encode(**batch_clips(clips))
    assert lengths.tolist() == [49, 24]
    assert encoded[0].any(1).all()


def test_ctc_training_masks_frames_as_wav2vec2_does(towers):
    model = model_of("train_ctc", towers, model_conf={}, frontend_conf={"audio": {"mask_feature_prob": 0.0}})
    net, shares = model.frontend.audio.tower.net, []
    net.encoder.register_forward_pre_hook(
        lambda _, x: shares.append((x[0] == net.masked_spec_embed).all(2).float().mean())
    )
    batch = batch_clips([random_clip(model, 160_000, 0)])
    model.train().encode(**batch)
    model.eval().encode(**batch)
    # Spans of ten that start at 5% of the frames cover 1 - 0.95 ** 10 of them.
    assert shares == [pytest.approx(0.4, abs=0.15), 0]


def test_activation_checkpointing_keeps_less_and_gives_the_same_gradients(towers):
    def step(recompute):
        model, kept = model_of("train_robust", towers, audio="xlsr", specaug=None).train(), []
        if recompute:
            model.checkpoint_activations()
        batch = collate([("a", (random_clip(model, 16_000, 25), np.array([2, 3])))])[1]
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
            loss = model(**batch)[0]
        loss.backward()
        gradients = [weight.grad for weight in model.frontend.parameters() if weight.requires_grad]
        return len(kept), gradients

    (all_kept, plain), (few_kept, recomputed) = step(False), step(True)
    assert few_kept < all_kept - 100
    torch.testing.assert_close(recomputed, plain)
