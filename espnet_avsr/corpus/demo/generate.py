"""Writing the demo as ordinary video files, in the layout of a real corpus."""

import random
from itertools import islice
from pathlib import Path

import av
import numpy as np

from espnet_avsr.corpus.demo.face import DrawnFace
from espnet_avsr.corpus.demo.sentences import sentences
from espnet_avsr.corpus.demo.voice import Speech, speak
from espnet_avsr.io.files import atomic_folder, write_lines
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.source import FRAME_RATE
from espnet_avsr.runtime.parallel import parallel_map

_ESPEAK_VARIANTS = [
    *["m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8", "f1", "f2", "f3", "f4", "f5"],
    *["Andy", "Annie", "Denis", "Gene", "Lee", "Mario", "Michael"],
    *["aunty", "belinda", "boris", "ed", "iven", "john", "linda", "max", "paul", "steph"],
]
_PAUSE_SECONDS = 0.12  # before and after the speech


def generate(folder: Path, jobs: int, speakers: int = len(_ESPEAK_VARIANTS), clips: int = 24) -> None:
    """Writes `folder/<speaker>/<name>.mp4` and `.txt`, the same on every run."""
    rng = random.Random(0)
    texts = iter(sentences(speakers * clips, rng))
    with atomic_folder(folder) as partial:
        tasks = []
        for number in range(speakers):
            variant = _ESPEAK_VARIANTS[number % len(_ESPEAK_VARIANTS)]
            words_per_minute = rng.randint(150, 180)
            pitch = rng.randint(35, 65)
            # One process speaks all the sentences, in one order: espeak-ng carries state from each to the next.
            lines = [
                (text, speak(text, variant, words_per_minute + rng.randint(-8, 8), pitch))
                for text in islice(texts, clips)
            ]
            tasks.append((partial / f"voice{number + 1:02}", lines))
        for error in parallel_map(_write_speaker, tasks, jobs, "drawing the demo's speakers"):
            if error:
                raise error


def _write_speaker(task: tuple[Path, list[tuple[str, Speech]]]) -> None:
    folder, lines = task
    rng = random.Random(folder.name)
    face = DrawnFace(rng)
    for number, (text, speech) in enumerate(lines, 1):
        write_lines(folder / f"{number:03}.txt", [text])
        samples = np.pad(speech.samples, round(_PAUSE_SECONDS * speech.rate))
        phonemes = [(start + _PAUSE_SECONDS, name) for start, name in speech.phonemes]
        images = face.frames(phonemes, round(len(samples) / speech.rate * FRAME_RATE), rng.uniform(0, 6.3))
        frames = (av.VideoFrame.from_ndarray(image).reformat(format="yuv420p") for image in images)
        write_video(folder / f"{number:03}.mp4", frames, samples / 2**15, speech.rate, crf=23)
