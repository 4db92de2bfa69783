"""The tiny inputs that the docs' commands run on, under the names that the docs give them.

Speech and faces are the demo's synthetic ones. Every config that trains is the small model for one epoch. The published
recogniser, a large download, is stood in for by Whisper-tiny.
"""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from doc_pages import ROOT, STAND_IN_CONFIGS, Command

from espnet_avsr.config.files import SHIPPED, write_yaml
from espnet_avsr.corpus.demo.generate import generate
from espnet_avsr.io.files import write_lines
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLES_PER_FRAME

SPEAKERS = ("aigul", "marat", "dana", "erlan", "saule")
CLIPS_PER_SPEAKER = 4
RECOGNISER = "openai/whisper-tiny"
PAGES_WITH_NO_CORPUS = {"walkthrough.md", "importing.md"}
_PAUSE_FRAMES = 15

# In this order. A placeholder is a whole word.
_PLACEHOLDERS = {
    "--out DIR": "--out out",
    "DIR": "corpus",
    "OTHER": "other_corpus",
    "VIDEO": "talk.mp4",
    "MODEL": "exp/asr_<tag>",
    "M": "exp/asr_<tag>",
    "exp/asr_mine": "exp/asr_<tag>",
    "other.zip": "exp/asr_<tag>/asr_<tag>.zip",
    "NAME": RECOGNISER,
    "openai/whisper-large-v3-turbo": RECOGNISER,
    "shyngys879/kazakh-whisper-large-v3-turbo": RECOGNISER,
    "interview.mp4": "raw/interview.mp4",
    "REF": "ref.txt",
    "HYP": "hyp.txt",
    "HYP_A": "hyp.txt",
    "HYP_B": "ref.txt",
}


class StandIns:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / "work"  # always at this path, since a work folder remembers where its corpus is

    def start_page(self, page: Path) -> None:
        """Fills `work` with the inputs, and for most pages with a corpus and a model trained on it."""
        self._restore("inputs" if page.name in PAGES_WITH_NO_CORPUS else "trained")
        if page.name == "README.md":  # it writes this file, and `transcribe` keeps one that a person has made
            (self.work / "talk.srt").unlink()

    def completed(self, command: Command) -> str:
        """The command as it is run: with a name for each placeholder, and a model where it would use the default."""
        line = command.plain
        for placeholder, name in _PLACEHOLDERS.items():
            line = re.sub(rf"(?<!\S){placeholder}(?!\S)", name, line)
        if "<tag>" in line:
            oldest = min(self.work.glob("exp/asr_train_*/*.zip"), key=lambda pack: pack.stat().st_mtime)
            line = line.replace("asr_<tag>", oldest.parent.name)
        if re.match("espnet-avsr (transcribe|corpus import)", line) and "--model" not in line:
            line += f" --model {RECOGNISER}"
            if "corpus import" in line:  # Whisper-tiny is never sure of synthetic Kazakh
                line += " --min_confidence 0"
        return line

    def _restore(self, state: str) -> None:
        if not (self.folder / state).exists():
            if state == "inputs":
                shutil.rmtree(self.work, ignore_errors=True)
                self._write_inputs()
            else:
                self._restore("inputs")
                self._train()
            self.work.rename(self.folder / state)
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.folder / state, self.work, symlinks=True)

    def _write_inputs(self) -> None:
        work = self.work
        demo = self.folder / "demo"
        shutil.rmtree(demo, ignore_errors=True)
        generate(demo, jobs=1, speakers=len(SPEAKERS), clips=CLIPS_PER_SPEAKER)
        for folder, name in zip(sorted(demo.glob("voice*")), SPEAKERS, strict=True):
            folder.rename(demo / name)
        clips = {name: sorted((demo / name).glob("*.mp4")) for name in SPEAKERS}
        _write_recording(work / "talk", clips["aigul"][:2], ".srt")
        _write_recording(work / "raw" / "interview", [clip for name in SPEAKERS[:4] for clip in clips[name]], ".srt")
        _write_recording(work / "raw" / "lecture", clips["saule"][:3], ".txt")
        _write_recording(work / "raw" / "news", clips["saule"][3:], None)
        shutil.copytree(work / "raw", work / "recordings", ignore=shutil.ignore_patterns("interview.*"))
        for name in ("lecture.mp4", "lecture.txt"):
            shutil.copy(work / "raw" / name, work)
        for name in ("call.wav", "news.wav"):
            save_sound(work / name, read_sound(str(work / "raw" / "news.mp4")))
        for name, words in {"ref": "бір екі үш", "hyp": "бір екі төрт"}.items():
            write_lines(work / f"{name}.txt", [f"{speaker}-1 {words}" for speaker in SPEAKERS])
            write_lines(work / f"{name}.trn", [f"{words} ({speaker}-1)" for speaker in SPEAKERS])
        write_lines(work / "names.txt", ["Қызылорда"])
        _write_checkout(work)

    def _train(self) -> None:
        for name in ("corpus", "other_corpus"):
            shutil.copytree(self.folder / "demo", self.work / name)
        command = ["./run.sh", "--corpus", "corpus", "--stop_stage", "14"]
        subprocess.run(command, cwd=self.work, stdout=subprocess.DEVNULL, check=True)


def _write_recording(stem: Path, clips: Sequence[Path], transcript_suffix: str | None) -> None:
    """The clips one after another, with a pause after each."""
    frames: list[av.VideoFrame] = []
    sounds = []
    cues = []
    for number, clip in enumerate(clips, 1):
        own = [picture.whole() for picture in read_pictures(clip) if picture]
        times = [_clock(frame / FRAME_RATE) for frame in (len(frames), len(frames) + len(own))]
        text = clip.with_suffix(".txt").read_text("utf-8").strip()
        label = clip.parent.name.title()
        cue = f"{number}\n{times[0]} --> {times[1]}\n{label}: {text}\n"
        cues.append(cue if transcript_suffix == ".srt" else f"{label}: {text}")
        frames += own + own[-1:] * _PAUSE_FRAMES
        sound = read_sound(str(clip))[: len(own) * SAMPLES_PER_FRAME]
        sounds.append(np.pad(sound, (0, (len(own) + _PAUSE_FRAMES) * SAMPLES_PER_FRAME - len(sound))))
    write_video(stem.with_suffix(".mp4"), frames, np.concatenate(sounds))
    if transcript_suffix:
        write_lines(stem.with_suffix(transcript_suffix), cues)


def _clock(seconds: float) -> str:
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", ",")


def _write_checkout(work: Path) -> None:
    """Scripts that call the real ones, and configs that take the place of the shipped ones."""
    for script in ("run.sh", "tools/install.sh"):
        write_lines(work / script, ["#!/usr/bin/env bash", f'exec "{ROOT / script}" "$@"'])
        (work / script).chmod(0o755)
    write_lines(work / "path.sh", [f'. "{ROOT}/path.sh"'])
    for name, base in STAND_IN_CONFIGS.items():
        config = {"base": str(SHIPPED / "tuning" / base), "max_epoch": 1, "keep_nbest_models": 1}
        write_yaml(work / name, config)
