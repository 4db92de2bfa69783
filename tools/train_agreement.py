"""Trains the networks of espnet_avsr/face/agreement.py, in about half a minute on one core.

    python tools/train_agreement.py WORK_FOLDER BABBLE_FOLDER

WORK_FOLDER has run stages 1 to 4 on GRID. BABBLE_FOLDER holds FLAC files of other voices, such as LibriSpeech's.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import save_file
from torch import nn

from espnet_avsr.augment.noise import add_noise, mixture
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.face.agreement import PATCH_SIDE, WEIGHTS, lip_features, sound_features
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.spectrum import BANDS

CLIPS = 600
CLIP_FRAMES = 75
COPIES = 5  # of each clip, each changed in its own way
STEPS = 2500  # with more, or with a larger network, it learns this speaker and does worse on others
BATCH_SIZE = 24
WINDOW_FRAMES = 20  # the evidence of a window is the sum over its frames
WRONG_SHIFTS = (-9, -6, -4, 4, 6, 9)  # frames
HIDDEN_SIZE = 32
EMBEDDING_SIZE = 12
CROP_PIXELS = Pixels(48, grey=True)


class Network(nn.ModuleList):
    def __init__(self, inputs: int) -> None:
        shapes = [(inputs, HIDDEN_SIZE, 5), (HIDDEN_SIZE, HIDDEN_SIZE, 3), (HIDDEN_SIZE, EMBEDDING_SIZE, 1)]
        super().__init__(nn.Conv1d(*shape, padding="same") for shape in shapes)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """From (B, T, inputs) to (B, EMBEDDING_SIZE, T)."""
        values = values.transpose(1, 2)
        for layer in list(self)[:-1]:
            values = layer(values).relu()
        return self[-1](values)


def changed_lips(crops: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another size, shape, place, contrast and noise, and a head that sways: what differs between faces and cameras."""
    scales = CROP_PIXELS.size / PATCH_SIDE * rng.uniform(0.75, 1.15) * rng.uniform(0.88, 1.12, 2)
    sway = cv2.GaussianBlur(rng.normal(size=(len(crops), 2)), (1, 0), 0.1, sigmaY=3) * rng.uniform(0, 2.5)
    corners = CROP_PIXELS.size / 2 - scales * PATCH_SIDE / 2 + rng.normal(0, 1.5, 2) + sway
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patches = [
        cv2.warpAffine(crop, np.c_[np.diag(scales), corner], (PATCH_SIDE,) * 2, None, flags, cv2.BORDER_REPLICATE)
        for crop, corner in zip(crops, corners, strict=True)
    ]
    greys = 255 * (np.array(patches, np.float32) / 255) ** np.float32(rng.uniform(0.5, 1.8))
    return greys + rng.standard_normal(greys.shape, np.float32) * rng.uniform(0, 2)


def changed_sound(samples: np.ndarray, voices: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Up to 40 ms out of step, and often in babble."""
    samples = np.roll(samples, rng.integers(-640, 641))
    if rng.random() < 0.6:
        others = [voices[number] for number in rng.choice(len(voices), rng.integers(2, 7))]
        samples = add_noise(samples, mixture(others, len(samples), rng), rng.uniform(-3, 15))
    return samples


def with_other_voice(features: torch.Tensor) -> torch.Tensor:
    """Moves each spectrum up or down by up to a band, as a shorter or longer vocal tract does."""
    bands = features.unflatten(2, (2, BANDS))
    shift = torch.empty(len(bands), 1, 1, 1).uniform_(-0.7, 1.2)
    below = torch.cat([bands[..., :1], bands[..., :-1]], -1)
    above = torch.cat([bands[..., 1:], bands[..., -1:]], -1)
    moved = bands + shift.relu() * (below - bands) + (-shift).relu() * (above - bands)
    return moved.flatten(2) * torch.empty(len(bands), 1, 1).uniform_(0.7, 1.3)


def loss_of(lips: torch.Tensor, sound: torch.Tensor, start: int) -> torch.Tensor:
    """Logistic loss of one window: a clip's own sound, against other clips' and against its own at wrong times."""
    window = lips[:, :, start : start + WINDOW_FRAMES].flatten(1)
    pairs = window @ sound[:, :, start : start + WINDOW_FRAMES].flatten(1).T
    others = pairs[~torch.eye(len(pairs), dtype=torch.bool)]
    shifted = [sound.roll(shift, 2)[:, :, start : start + WINDOW_FRAMES].flatten(1) for shift in WRONG_SHIFTS]
    mistimed = (window * torch.stack(shifted)).sum(2)
    softplus = nn.functional.softplus
    return softplus(-pairs.diagonal()).mean() + 0.7 * softplus(others).mean() + 0.3 * softplus(mistimed).mean()


def train(lips: torch.Tensor, sound: torch.Tensor) -> nn.ModuleDict:
    """Both are features (COPIES, clips, CLIP_FRAMES, size)."""
    networks = nn.ModuleDict({"lips": Network(lips.shape[-1]), "sound": Network(sound.shape[-1])})
    optimizer = torch.optim.AdamW(networks.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=STEPS)
    for _ in range(STEPS):
        clips = torch.randperm(lips.shape[1])[:BATCH_SIZE]
        seen = lips[torch.randint(COPIES, clips.shape), clips]
        # Faces differ in which cells move, and by how much.
        gains = nn.functional.dropout(1 + 0.3 * torch.randn(len(clips), 1, seen.shape[2]), 0.2)
        lip_embeddings = networks["lips"](seen * gains + 0.3 * torch.randn_like(seen))
        sound_embeddings = networks["sound"](with_other_voice(sound[torch.randint(COPIES, clips.shape), clips]))
        starts = torch.randint(5, CLIP_FRAMES - WINDOW_FRAMES - 10, (3,)).tolist()
        optimizer.zero_grad()
        torch.stack([loss_of(lip_embeddings, sound_embeddings, start) for start in starts]).mean().backward()
        optimizer.step()
        schedule.step()
    return networks


def main(work: Path, babble: Path) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    stored = (load(u.source, True, CROP_PIXELS) for u in read_data_dir(work / "dump/raw/train", work)[:CLIPS])
    clips: list[Clip] = [clip for clip in stored if clip.face.sum() == len(clip.face) == CLIP_FRAMES]
    voices = [read_sound(str(file)) for file in sorted(babble.rglob("*.flac"))[::3]]
    lips = [[lip_features(changed_lips(clip.lips[..., 0], rng)) for clip in clips] for _ in range(COPIES)]
    sound = [[sound_features(changed_sound(c.sound, voices, rng), CLIP_FRAMES) for c in clips] for _ in range(COPIES)]
    networks = train(torch.tensor(np.array(lips, np.float32)), torch.tensor(np.array(sound, np.float32)))
    save_file({name: values.half().numpy() for name, values in networks.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
