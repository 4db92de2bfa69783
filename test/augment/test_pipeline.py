"""The noise pipeline on random signals."""

import numpy as np
import pytest
import soundfile

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.augment.corruption import NoisePool
from espnet_avsr.augment.training import Augmentation
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import Source

# A checksum of what version 0.2.0 made of the signals below, by condition and by the number of speakers.
CHECKSUMS = [
    ("babble_0dB", 7, 433.593),
    ("overlap_5dB", 7, 399.735),
    ("noise_-5dB", 7, 324.82),
    ("reverb", 7, 448.466),
    ("telephone", 7, 401.521),
    ("room_0.2s", 7, 406.748),
    ("covered_50_lost_30", 7, 17083.021),
    ("babble_0dB", 2, 454.073),
    ("babble_0dB", 1, 427.029),
]


def utterances_of(files, speakers):
    return [Utterance(f"u{n}", f"s{n % speakers}", "", Source(str(file), None)) for n, file in enumerate(files)]


@pytest.mark.parametrize(("name", "speakers", "checksum"), CHECKSUMS)
def test_test_sets_stay_comparable_with_published_results(name, speakers, checksum, tmp_path):
    rng = np.random.default_rng(0)
    files = [tmp_path / f"{number}.wav" for number in range(14)]
    for file in files:
        soundfile.write(file, rng.uniform(-0.5, 0.5, 3000), 16_000)
    clip = Clip(rng.normal(size=4000).astype(np.float32), np.zeros((30, 8, 8, 1), np.uint8), np.ones(30, bool))
    utterances = utterances_of(files, speakers)
    for condition in parse_set(f"test_{name}")[1]:
        clip = NoisePool(utterances, files[:5], files[5:9]).draw_for_test(utterances[1], condition, 3).apply(clip)
    found = clip.sound @ np.cos(np.arange(4000)) + np.arange(30) @ (clip.lips.mean((1, 2, 3)) + clip.face)
    assert found == pytest.approx(checksum, abs=0.01)


@pytest.mark.parametrize(("overlap_probability", "voices"), [(0.0, 3), (1.0, 1)])
def test_training_adds_other_speakers_at_the_snr_asked_for(overlap_probability, voices, tmp_path):
    """Utterance n is a tone of 100 (n + 1) Hz, so the spectrum shows which were added."""
    tones = [0.5 * np.sin(2 * np.pi * 100 * (n + 1) * np.arange(16_000) / 16_000) for n in range(10)]
    for number, tone in enumerate(tones):
        soundfile.write(tmp_path / f"{number}.wav", tone, 16_000)
    utterances = utterances_of(sorted(tmp_path.iterdir()), speakers=2)
    augmentation = Augmentation(
        noise_probability=1.0, snr=(6, 6), babble_voices=3, overlap_probability=overlap_probability
    )
    pool, rng = augmentation.noise_pool(utterances), np.random.default_rng(0)
    for _ in range(10):
        added = augmentation.apply(Clip(tones[0].astype(np.float32)), utterances[0], pool, rng).sound - tones[0]
        drawn = np.flatnonzero(np.abs(np.fft.rfft(added)) > 100) // 100 - 1
        assert [utterances[number].speaker for number in drawn] == ["s1"] * voices
        assert 10 * np.log10(np.mean(tones[0] ** 2) / np.mean(added**2)) == pytest.approx(6, abs=0.01)


def test_training_goes_on_where_there_is_no_noise_to_add(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(100), 16_000)
    (only,) = utterances_of([tmp_path / "silent.wav"], speakers=1)
    augmentation, clip = Augmentation(1.0, noise_folder=str(tmp_path)), Clip(np.ones(100, np.float32))
    for seed in range(6):
        noisy = augmentation.apply(clip, only, augmentation.noise_pool([only]), np.random.default_rng(seed))
        assert np.array_equal(noisy.sound, clip.sound)
