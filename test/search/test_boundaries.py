import numpy as np

from espnet_avsr.align.boundaries import Boundaries
from espnet_avsr.align.ctc_alignment import AlignedWord


def sentence(rng):
    """Three words of tones, a tone a letter, with each letter given late, as CTC does. And where the words start."""
    sounds, words, starts, now = [np.zeros(4800)], [], [], 0.3
    for text in rng.permutation(["ab", "cd", "ef", "gh"])[:3]:
        letters = []
        starts.append(now)
        for letter in text:
            seconds = round(rng.uniform(0.12, 0.2), 2)
            sounds.append(
                np.sin(2 * np.pi * 300 * 1.45 ** (ord(letter) - 97) * np.arange(round(16_000 * seconds)) / 16_000)
            )
            letters.append(now + (0.02 if now == 0.3 else seconds - 0.01))
            now += seconds
        words.append(AlignedWord(str(text), letters, 1.0))
    sound = np.concatenate([*sounds, np.zeros(4800)])
    return (sound + rng.normal(0, 0.003, len(sound))).astype(np.float32), words, starts


def test_late_letters_are_moved_to_where_the_sound_changes_except_in_noise(tmp_path):
    rng = np.random.default_rng(0)
    Boundaries.fit([sentence(rng)[:2] for _ in range(60)]).save(tmp_path / "b")
    boundaries, errors = Boundaries.load(tmp_path / "b"), []
    for sound, words, starts in (sentence(rng) for _ in range(10)):
        errors += [start - true for (start, _), true in zip(boundaries.place(sound, words), starts, strict=True)]
    assert np.abs(errors).max() < 0.05
    assert boundaries.place(sound + rng.normal(0, 1, len(sound)), words) is None
