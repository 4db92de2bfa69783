import shutil
import subprocess
from pathlib import Path

import pytest

from espnet_avsr import Segment, Transcript, Word
from espnet_avsr.curation.subtitles import read_cues


def transcript_of(*words, duration=3.0, file=None):
    words = tuple(Word(*word) for word in words)
    text = " ".join(word.text for word in words)
    return Transcript(text, ("audio",), None, duration, (Segment(0, duration, text, ("audio",), words),), file=file)


def test_srt_by_hand():
    transcript = transcript_of(
        ("Сәлем.", 0.5, 0.9, 1), ("Қалай", 3661.0, 3661.4, 1), ("сіз?", 3661.4, 3662.0, 1), duration=3662.1
    )
    expected = "1\n00:00:00,400 --> 00:00:01,400\nСәлем.\n\n2\n01:01:00,900 --> 01:01:02,100\nҚалай сіз?\n"
    assert transcript.render("srt") == f"{expected}\n"


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_markup_stays_text(form, tmp_path):
    words = ["<i>a</i>", "-->", "&amp;", "R&D"]
    transcript_of(*((w, 0.1, 0.2, 1) for w in words)).write(file := tmp_path / f"a.{form}")
    assert [cue.text for cue in read_cues(file)] == [" ".join(words)]
    assert "{\\" not in transcript_of((r"{\an8}", 0.1, 0.2, 1)).render("srt")


def test_sclite_reads_the_ctm(tmp_path):
    transcript_of(("a", 0.1, 0.5, 0.9), ("x", 0.5, 1, 0.2), file=Path("my talk.mp4")).write(tmp_path / "a.ctm")
    (tmp_path / "a.stm").write_text("my_talk 1 s 0 3 a b\n")
    command = [
        *(["sctk"] if shutil.which("sctk") else []),
        "sclite",
        "-r",
        "a.stm",
        "stm",
        "-h",
        "a.ctm",
        "ctm",
        "-o",
        "pra",
        "stdout",
    ]
    assert "(#C #S #D #I) 1 1 0 0" in subprocess.check_output(command, cwd=tmp_path, text=True)
