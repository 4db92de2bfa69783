"""Models must learn, and not only run. Whisper's test is in test_published.py."""

import numpy as np
import pytest
import torch
from tiny import model_of

from espnet_avsr.media.clip import Clip
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.train.dataset import collate

LETTERS = 4
FIRST_ID = 2
TINY_FUSION = {"output_size": 32, "linear_units": 32, "num_blocks": 1}
TINY_BRANCHES = {
    "audio": {"n_mels": 16, "size": 16, "blocks": 0},
    "video": {"image_size": 12, "channels": [8], "size": 16, "blocks": 0},
}


def utterance(rng, noise=0.0):
    """Three different letters of 0.16 s. A letter is a tone, and a bright column in the crop."""
    letters = rng.permutation(LETTERS)[:3]
    sound = np.concatenate([np.sin(np.arange(2560) * 0.3 * (letter + 1)) for letter in letters])
    # The noise is another utterance, so the sound alone cannot tell which of the two to follow.
    sound = sound + noise * utterance(rng)[0].sound if noise else sound
    lips = np.zeros((12, 12, 12, 1), np.uint8)
    for place, letter in enumerate(letters):
        lips[4 * place : 4 * place + 4, :, 3 * letter : 3 * letter + 3] = 200
    return Clip(sound.astype(np.float32), lips, np.ones(12, bool)), letters + FIRST_ID


def train(model, steps, noise=0.0):
    rng, optimizer = np.random.default_rng(0), torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(steps):
        optimizer.zero_grad()
        model(**collate([("a", utterance(rng, noise * (row < 2))) for row in range(6)])[1])[0].backward()
        optimizer.step()
    return model.eval()


@torch.no_grad()
def sentence_errors(model, noise=0.0, lips=True):
    rng = np.random.default_rng(1)
    clips, references = zip(*(utterance(rng, noise) for _ in range(30)), strict=True)
    encoded, _ = model.encode(**batch_clips([clip if lips else Clip(clip.sound) for clip in clips]))
    found = [[n for n in best.unique_consecutive().tolist() if n] for best in model.ctc_log_probs(encoded).argmax(2)]
    return np.mean([ids != list(reference) for ids, reference in zip(found, references, strict=True)])


def tiny(config, **changes):
    fusion = TINY_FUSION | {"attention_heads": 2}
    conf = {"ctc_weight": 1.0, "interctc_weight": 0.0, "audio_dropout": 0.1, "video_dropout": 0.3}
    return model_of(config, frontend_conf=TINY_BRANCHES, encoder_conf=fusion, specaug=None, model_conf=conf, **changes)


@pytest.mark.parametrize("config", ["train_small_mlca", "train_small_avhubert", "train_small_conformer"])
def test_each_encoder_learns(config):
    model = tiny(config)
    assert sentence_errors(model.eval()) > 0.9
    assert sentence_errors(train(model.train(), 240)) < 0.1


def test_a_ctc_model_on_wav2vec2_learns(tmp_path):
    import transformers

    torch.manual_seed(0)
    size = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.Wav2Vec2Config(
        **size, conv_dim=[16] * 7, num_conv_pos_embeddings=4, feat_extract_norm="layer"
    )
    transformers.Wav2Vec2Model(config).save_pretrained(tmp_path)
    unmasked = {"audio": {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}}  # a span would hide a whole letter
    model = model_of("train_ctc", {"hubert": str(tmp_path)}, frontend_conf=unmasked)
    assert sentence_errors(train(model.train(), 300)) < 0.1


def test_the_lips_lower_the_errors_in_noise():
    model = train(tiny("train_small"), 240)
    assert sentence_errors(model, lips=False) < 0.1
    model = train(model.train(), 160, noise=1.0)
    assert sentence_errors(model, noise=1.0) < 0.1
    assert sentence_errors(model, noise=1.0, lips=False) > 0.5
