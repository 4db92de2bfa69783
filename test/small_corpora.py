"""Corpora of short noises, for tests that only need files that differ."""

import re
import shutil
import zlib

import numpy as np
import soundfile

from espnet_avsr.io.tables import read_table

TEST_FOLDER = re.compile(r".*/pytest-\d+/(popen-gw\d+/)?[^/]+/")


def random_tones(seed, seconds=0.5):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    loudness = np.repeat(rng.uniform(0.05, 0.5, round(seconds * 50)), 320)
    return loudness * np.sin(np.cumsum(np.repeat(rng.uniform(0.05, 1.0, round(seconds * 50)), 320)))


def put_sound(path, seed=None, seconds=0.5):
    """By default the sound depends on the path below the test's own folder, so it is the same in every run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if seed is None:
        seed = TEST_FOLDER.sub("", str(path))
    soundfile.write(path, random_tones(seed, seconds), 16_000)


def put_speakers(root, *folders, clips=2, text="бір сөз"):
    """Each folder gets clips of its own, named 1, 2 and so on."""
    for folder in folders:
        for number in range(1, clips + 1):
            put_sound(root / folder / f"{number}.wav")
            if text:
                (root / folder / f"{number}.txt").write_text(text, "utf-8")
    return root


def move(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def sets_of(work, table="utt2spk"):
    """The values of one table in each data dir."""
    return {file.parent.name: set(read_table(file).values()) for file in work.glob(f"data/[!.]*/{table}")}


def ids_of(work):
    return {file.parent.name: set(read_table(file)) for file in work.glob("data/[!.]*/text")}
