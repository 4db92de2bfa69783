"""Writing the demo as ordinary video files, in the layout of a real corpus."""

import random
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

_VARIANTS = [*(f"m{n}" for n in range(1, 9)), *(f"f{n}" for n in range(1, 6)), "Andy", "Annie", "Denis", "Gene"]
_VARIANTS += ["Lee", "Mario", "Michael", "aunty", "belinda", "boris", "ed", "iven", "john", "linda", "max", "paul"]
_VARIANTS += ["steph"]
_PAUSE = 0.12  # seconds before and after the speech


def generate(folder: Path, jobs: int, speakers: int = len(_VARIANTS), clips: int = 24) -> None:
    """`folder/<speaker>/<name>.mp4` and `.txt`, the same on every run."""
    rng = random.Random(0)
    texts = iter(sentences(speakers * clips, rng))
    with atomic_folder(folder) as partial:
        tasks = []
        for number in range(speakers):
            variant, pace, pitch = _VARIANTS[number % len(_VARIANTS)], rng.randint(150, 180), rng.randint(35, 65)
            # Spoken here, in one order: espeak-ng carries state from one sentence to the next.
            lines = [
                (text := next(texts), speak(text, variant, pace + rng.randint(-8, 8), pitch)) for _ in range(clips)
            ]
            tasks.append((partial / f"voice{number + 1:02}", lines))
        for error in parallel_map(_film, tasks, jobs, "drawing the demo's speakers"):
            if error:
                raise error


def _film(task: tuple[Path, list[tuple[str, Speech]]]) -> None:
    folder, lines = task
    rng = random.Random(folder.name)
    face = DrawnFace(rng)
    for number, (text, speech) in enumerate(lines, 1):
        write_lines(folder / f"{number:03}.txt", [text])
        samples = np.pad(speech.samples, round(_PAUSE * speech.rate))
        phonemes = [(start + _PAUSE, name) for start, name in speech.phonemes]
        images = face.frames(phonemes, round(len(samples) / speech.rate * FRAME_RATE), rng.uniform(0, 6.3))
        frames = (av.VideoFrame.from_ndarray(image).reformat(format="yuv420p") for image in images)
        write_video(folder / f"{number:03}.mp4", frames, samples / 2**15, speech.rate, crf=23)
