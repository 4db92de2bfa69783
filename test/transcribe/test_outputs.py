"""Which files `transcribe` and `Transcript.write` make, keep and skip."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from espnet_avsr import Recognizer, UserError

FORMATS = ("txt", "json", "srt", "vtt", "ctm", "html")


@pytest.fixture
def speech(data, tmp_path, monkeypatch):
    """Copies a short recording to each of the names, in an empty current folder."""
    monkeypatch.chdir(tmp_path)

    def copy(*names):
        for name in map(Path, names):
            name.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(name, *soundfile.read(data / "awkward/telephone_8k.wav"))

    return copy


@pytest.fixture
def transcribe(cli, narrow_release):
    return lambda *words, status=0: cli("transcribe", *words, "--model", narrow_release, status=status)


def files_in(folder):
    files = (file.relative_to(folder).as_posix() for file in Path(folder).rglob("*") if file.is_file())
    return sorted(name for name in files if ".espnet-avsr" not in name)


def test_files_that_are_decoded_together_get_what_each_gets_alone(data, tmp_path):
    recognizer = Recognizer.load(data / "models/grid_0.2.zip", inference_args="--batch_size 3")
    samples, rate = soundfile.read(data / "awkward/telephone_8k.wav")
    soundfile.write(long := tmp_path / "long.wav", np.concatenate([samples, np.zeros(60 * rate), samples]), rate)
    bad = [tmp_path / "missing.wav", *data.glob("awkward/cut_off.*")]
    names = ["awkward/reference.mp4", "faults/one_word.wav", "faults/two_channels.wav", "awkward/no_audio.mp4"]
    good = [*(data / name for name in names[:3]), long, data / names[3]]
    files = [good[0], bad[0], good[1], bad[1], *good[2:]]
    progress = []
    results = recognizer.transcribe_many(files, on_progress=lambda _, total: progress.append(round(total)))
    for file, result in zip(files, results, strict=True):
        if file in bad:
            assert isinstance(result, UserError)
            assert file.name in str(result)
        else:
            alone = recognizer.transcribe(file)
            assert (result.file, result.note, result.left_out) == (file, alone.note, alone.left_out)
            assert [(w.text, w.start, w.end) for w in result.words] == [(w.text, w.start, w.end) for w in alone.words]
    assert progress == [66]


def test_python_writes_what_the_command_writes(speech, transcribe, narrow_release):
    speech("talk.wav")
    printed = transcribe("talk.wav", "--format", "all", "--out", "command").out
    words = json.loads(Path("command/talk.json").read_text())["words"]
    assert printed.split() == [word["text"] for word in words] == Path("command/talk.txt").read_text().split() != []
    transcript = Recognizer.load(narrow_release).transcribe("talk.wav")
    for name in FORMATS:
        transcript.write(f"python/talk.{name}")
        assert Path(f"python/talk.{name}").read_text() == Path(f"command/talk.{name}").read_text()

    Path("python/talk.srt").write_text("corrected")
    for path, message in [("python/talk.srt", "overwrite=True"), ("a.docx", "no text format"), ("talk.wav", "itself")]:
        with pytest.raises(UserError, match=message):
            transcript.write(path)
    transcript.write("python/talk.srt", "VTT", overwrite=True)
    assert Path("python/talk.srt").read_text() == transcript.render("vtt")


def test_a_transcript_of_samples_has_every_format_but_the_page(narrow_release, tmp_path):
    transcript = Recognizer.load(narrow_release).transcribe(np.zeros(16000, np.float32))
    assert json.loads(transcript.render("json"))["file"] is None
    with pytest.raises(UserError, match="made from a file"):
        transcript.write(tmp_path / "a.html")


@pytest.mark.parametrize("out", [["--out", "captions"], []], ids=["out", "current folder"])
def test_a_file_that_a_person_changed_is_kept_and_the_others_are_written(out, speech, transcribe):
    speech("in/a.wav", "in/b.wav")
    folder = Path(*out[1:])
    command = ["in/a.wav", "in/b.wav", "--format", "all", *out]
    transcribe(*command)
    transcribe(*command)  # our own files may be replaced
    for name in FORMATS:
        (folder / f"a.{name}").write_text("corrected")
    (folder / "b.srt").write_text("corrected")
    (folder / "b.vtt").unlink()
    assert transcribe(*command, status=2).err.count("so it is kept: give --overwrite") == 7
    assert {file.read_text() for file in [*folder.glob("a.*"), folder / "b.srt"]} == {"corrected"}
    assert (folder / "b.vtt").exists()
    transcribe(*command, "--overwrite")
    assert "-->" in (folder / "a.srt").read_text()


def test_a_persons_file_under_the_previews_name_is_kept(speech, transcribe):
    speech("talk.aiff")
    Path("talk.preview.flac").write_text("mine")
    assert "talk.preview.flac was made or changed" in transcribe("talk.aiff", "--format", "html").err
    assert Path("talk.preview.flac").read_text() == "mine"
    assert "talk.preview.2.flac" in Path("talk.html").read_text()
    assert soundfile.info("talk.preview.2.flac").duration == pytest.approx(3, abs=0.1)


def test_a_folder_keeps_its_tree_and_a_second_run_does_only_what_is_left(speech, transcribe):
    speech("in/a.wav", "in/day 1/a.WAV", "in/day 1/v1.2.wav", "in/both.wav", "in/both.flac", "in/.hidden/a.wav")
    Path("in/day 1/broken.mp3").write_text("not sound")
    Path("in/notes.docx").touch()
    Path("in/day 1/loop").symlink_to("..")
    command = ["in", "--out", "out", "--format", "srt"]
    printed = transcribe(*command, status=2)
    assert files_in("out") == ["a.srt", "both.flac.srt", "both.wav.srt", "day 1/a.srt", "day 1/v1.2.srt"]
    assert "broken.mp3" in printed.err and "passed over 1 file (.docx)" in printed.err

    def recognised(*options):
        return [line.split("\t")[0] for line in transcribe(*command, *options).out.splitlines()]

    speech("in/day 1/broken.mp3")
    Path("out/a.srt").write_text("corrected")
    Path("out/both.wav.srt").unlink()
    samples, rate = soundfile.read("in/a.wav")
    soundfile.write("in/day 1/v1.2.wav", samples[: 2 * rate], rate)
    assert recognised() == ["in/both.wav", "in/day 1/broken.mp3", "in/day 1/v1.2.wav"]
    assert recognised() == []
    assert len(recognised("--lang", "ru")) == 5  # other options give other words
    assert Path("out/a.srt").read_text() == "corrected"


def test_several_folders_an_empty_one_and_outputs_beside_the_recordings(speech, transcribe, cli):
    speech("one/a.wav", "two/a.wav")
    Path("empty").mkdir()
    assert "empty holds no sound or video" in transcribe("one", "two", "empty", "--out", "out", status=2).err
    assert files_in("out") == ["one/a.txt", "two/a.txt"]
    assert "would both become" in cli.refused("transcribe", "one/a.wav", "two/a.wav", "--out", "out")

    speech("one/b.aiff")
    transcribe("one", "--out", "one", "--format", "html")
    assert "skipped 2 recordings" in transcribe("one", "--out", "one", "--format", "html").err
    assert files_in("one") == ["a.html", "a.wav", "b.aiff", "b.html", "b.preview.flac"]


def test_an_output_that_cannot_be_written_does_not_stop_the_others(speech, transcribe):
    speech("in/a.wav", f"in/{'ә' * 125}.wav", "in/б.wav")
    Path("out/a.json").mkdir(parents=True)
    printed = transcribe("in", "--out", "out", "--format", "json", "--overwrite", status=2)
    assert printed.err.count("was not transcribed") == 2
    assert files_in("out") == ["б.json"]
