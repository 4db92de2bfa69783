import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import TRAIN_CONFIGS, model_of, random_clip

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.train.dataset import collate


def loss_of(model, clips):
    return model(**collate([(str(n), (clip, np.array([2, 3, 4]))) for n, clip in enumerate(clips)])[1])[0]


def assert_batch_equals_one_by_one(model, clips):
    with torch.no_grad():
        together, lengths = model.eval().encode(**batch_clips(clips))
        for clip, row, length in zip(clips, together, lengths, strict=True):
            alone, _ = model.encode(**batch_clips([clip]))
            torch.testing.assert_close(row[:length], alone[0], atol=2e-4, rtol=1e-3)


def mixed_clips(model):
    """Other lengths, a gap in the face, no picture, no sound, and less sound than one frame."""
    shapes = [(9000, 14, slice(0)), (5123, 9, slice(2, 5)), (4000, 0, slice(0)), (0, 6, slice(0)), (200, 3, slice(0))]
    return [random_clip(model, samples, frames, seed, gap) for seed, (samples, frames, gap) in enumerate(shapes)]


@pytest.mark.parametrize("config", TRAIN_CONFIGS, ids=lambda path: path.stem)
def test_a_batch_equals_its_utterances_one_by_one(config, towers):
    model = model_of(config, towers)
    assert_batch_equals_one_by_one(model, mixed_clips(model))


@pytest.mark.parametrize("audio", ["wavlm", "xlsr"])
def test_padding_changes_nothing_in_the_rest_of_the_wav2vec2_family(audio, towers):
    model = model_of("train_audio_only", towers, audio)
    assert_batch_equals_one_by_one(model, mixed_clips(model))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 8)), min_size=2, max_size=3))
def test_padding_changes_nothing_at_any_length(shapes):
    model = model_of("train_small")
    assert_batch_equals_one_by_one(model, [random_clip(model, *shape, seed) for seed, shape in enumerate(shapes)])


@pytest.mark.parametrize("config", TRAIN_CONFIGS, ids=lambda path: path.stem)
def test_gradients_are_finite_and_reach_every_trained_weight(config, towers):
    model = model_of(config, towers, model_conf={"audio_dropout": 0.0, "video_dropout": 0.0})
    loss_of(model, mixed_clips(model)).backward()
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            assert weight.grad.isfinite().all(), name
            assert weight.grad.any() or name.endswith(("k_proj.bias", "linear_k.bias")), name  # softmax ignores these


def test_masked_frames_count_for_nothing():
    model = model_of("train_small").eval()
    clip = random_clip(model, 6400, 10, faceless=slice(3, 6))
    scribbled = replace(clip, lips=np.where(clip.face[:, None, None, None], clip.lips, 7))

    def encoded(clip):
        return model.encode(**batch_clips([clip]))[0]

    torch.testing.assert_close(encoded(clip), encoded(scribbled))
    torch.testing.assert_close(encoded(replace(clip, face=np.zeros(10, bool))), encoded(Clip(clip.sound)))
    assert not torch.allclose(encoded(clip), encoded(Clip(clip.sound)), atol=1e-2)


@pytest.mark.parametrize(("dropped", "kept"), [("audio", "video"), ("video", "audio")])
def test_stream_dropout_cuts_off_that_stream_unless_it_is_the_only_one(dropped, kept):
    conf = {f"{dropped}_dropout": 1.0, f"{kept}_dropout": 0.0, "stream_ctc_weight": 0.0}
    model = model_of("train_small", model_conf=conf)

    def reaches(name, clip):
        model.zero_grad()
        loss_of(model, [clip]).backward()
        return model.encoder.embed[name].weight.grad.any()

    assert reaches(kept, random_clip(model, 6400, 10))
    assert not reaches(dropped, random_clip(model, 6400, 10))
    assert reaches(dropped, random_clip(model, *{"audio": (6400, 0), "video": (0, 10)}[dropped]))


def test_the_loss_is_equation_15(towers):
    model = model_of("train_avsr", towers)
    loss, stats, _ = model(**collate([("a", (random_clip(model, 6400, 10), np.array([2, 3])))])[1])
    assert loss.item() == pytest.approx(0.3 * stats["loss_ctc"].item() + 0.7 * stats["loss_att"].item())


@pytest.mark.parametrize(("config", "frozen_vit_layers"), [("train_avsr", 12), ("train_vit_finetune", 8)])
def test_frozen_weights_stay_as_they_were_and_out_of_checkpoints(config, frozen_vit_layers, towers):
    model = model_of(config, towers).train()
    hubert, vit = model.frontend.audio.tower.net, model.frontend.video.tower.net
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
    loss_of(model, [random_clip(model, 6400, 10)]).backward()
    optimizer.step()
    same = {name for name, weight in model.named_parameters() if torch.equal(weight, before[name])}
    for prefix, layers, frozen in (
        ("audio.tower.net.encoder", hubert.encoder.layers, 6),
        ("video.tower.net", vit.layers, frozen_vit_layers),
    ):
        for number, layer in enumerate(layers):
            weights = {
                f"frontend.{prefix}.layers.{number}.{name}" for name, w in layer.named_parameters() if w.ndim == 2
            }
            assert weights & same == (weights if number < frozen else set())
            assert weights.isdisjoint(model.state_dict()) == (number < frozen) == (not layer.training)
    assert {name for name in before if "feature_extractor" in name} <= same
    fresh = model_of(config, towers)
    fresh.load_state_dict(model.state_dict())
    assert all(torch.equal(a, b) for a, b in zip(fresh.parameters(), model.parameters(), strict=True))


def test_other_frozen_weights_than_in_training_are_refused(towers):
    state, other = model_of("train_avsr", towers).state_dict(), model_of("train_avsr", towers)
    other.frontend.video.tower.net.layernorm.bias.add_(1)
    with pytest.raises(UserError, match="frozen weights"):
        other.load_state_dict(state)


def test_pretrained_weights_that_cannot_be_loaded_are_an_error(towers, tmp_path):
    from safetensors.torch import load_file, save_file

    shutil.copy(f"{towers['hubert']}/config.json", tmp_path)
    with pytest.raises(UserError, match="cannot load the pretrained model"):
        model_of("train_audio_only", {"hubert": str(tmp_path)})
    weights = load_file(f"{towers['hubert']}/model.safetensors")
    save_file({k: v for k, v in weights.items() if "encoder.layers.3." not in k}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=r"lacks 16 weights"):
        model_of("train_audio_only", {"hubert": str(tmp_path)})
    with pytest.raises(UserError, match="is a vit model"):
        model_of("train_audio_only", towers, audio="vit")


def test_loading_a_checkpoint_runs_none_of_its_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Marker()}, tmp_path / "model.pth")
    with pytest.raises(UserError, match="not loaded"):
        read_checkpoint(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()
