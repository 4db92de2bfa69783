"""`corpus import`, as a user runs it."""

import csv
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from tiny import frames_of

from espnet_avsr.media.sound import read_sound

SENTENCES = "1\n00:00:00,400 --> 00:00:01,200\nбір екі\n\n2\n00:00:01,600 --> 00:00:02,800\nүш төрт\n"


@pytest.fixture
def here(data, tmp_path, monkeypatch):
    """The current folder, with talk.mp4 and talk.srt."""
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(data / "awkward/reference.mp4", "talk.mp4")
    (tmp_path / "talk.srt").write_text(SENTENCES, "utf-8")
    return tmp_path


@pytest.fixture
def run_import(cli, here):
    def run(*words, status=0):
        return cli("corpus", "import", *words, "--out", "corpus", "--nj", 1, status=status)

    return run


def transcripts(corpus):
    return {str(file.relative_to(corpus)): file.read_text("utf-8").strip() for file in sorted(corpus.rglob("*.txt"))}


def clip_files(corpus):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in corpus.glob("[!.]*/[!.]*")}


def test_cues_become_upright_utterances_in_step(data, cli, run_import, here):
    (here / "subs").write_bytes(
        "\ufeff1\r\n00:00:00,400 --> 00:00:01,200\r\n<i>Бір</i> &\r\nекі\r\n\r\n\r\n"
        "2\r\n00:00:01,200 --> 00:00:01,600\r\n[шу]\r\n\r\n"
        "3\r\n00:00:01,600 --> 00:00:02,800\r\n1940\r\n\r\n4\r\n00:01:00,000 --> 00:01:02,000\r\nкеш\r\n".encode()
    )
    printed = run_import(data / "awkward/phone_rotated.mp4", "subs", "--speaker", "Айгүл", "--report", "left_out.csv")
    assert transcripts(here / "corpus") == {
        "Айгүл/phone_rotated_00000400.txt": "Бір & екі",
        "Айгүл/phone_rotated_00001600.txt": "1940",
    }
    assert "no words" in printed.err and "past the end" in printed.err
    with (here / "left_out.csv").open(encoding="utf-8-sig") as report:
        assert [(row["start"], row["left out"]) for row in csv.DictReader(report)] == [("1.2", ""), ("60.0", "кеш")]
    clip = here / "corpus/Айгүл/phone_rotated_00001600"
    cut, expected = np.array(frames_of(clip.with_suffix(".mp4")), int), np.array(frames_of("talk.mp4"), int)
    assert np.argmin([np.abs(cut - expected[start : start + 30]).mean() for start in range(37, 44)]) == 3
    assert np.abs(cut - expected[40:70]).mean() < 3
    assert np.corrcoef(read_sound(f"{clip}.wav"), read_sound("talk.mp4")[25_600:44_800])[0, 1] > 0.98
    assert cli("corpus", "check", "corpus", "--nj", 1).out == "2 utterances, 0 problems\n"


def test_a_cue_that_lies_over_others_is_left_out_with_them(run_import, here):
    (here / "talk.srt").write_text(
        "0:00.0 --> 0:02.0\nұзын\n\n0:00.1 --> 0:00.3\n(шу)\n\n0:00.4 --> 0:00.8\nбір\n\n0:01.0 --> 0:01.9\nекі\n\n"
        "0:01.9 --> 0:02.9\nүш\n"
    )
    assert run_import("talk.mp4", "talk.srt", "--speaker", "a").err.count("overlaps another") == 3
    assert list(transcripts(here / "corpus").values()) == ["үш"]


@pytest.mark.parametrize("suffix", [".wav", ".mp4", ".txt", ".FLAC"])
def test_a_persons_file_is_neither_replaced_nor_given_our_transcript(suffix, run_import, here):
    own = here / f"corpus/a/talk_00000400{suffix}"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    assert f"{own.name} is there already" in run_import("talk.mp4", "talk.srt", "--speaker", "a").err
    assert own.read_text() == "mine"
    assert list(own.parent.glob("talk_00000400*")) == [own]
    assert transcripts(here / "corpus")["a/talk_00001600.txt"] == "үш төрт"


def test_running_again_changes_nothing_and_never_holds_speech_twice(run_import, here):
    run_import("talk.mp4", "talk.srt", "--speaker", "a")
    (here / "corpus/a/talk_00000400.txt").write_text("түзетілді", "utf-8")
    (here / "corpus/a").rename(here / "corpus/aigul")
    before = clip_files(here / "corpus")
    assert "imported before" in run_import("talk.mp4", "talk.srt", "--speaker", "a").out
    (here / "talk.mp4").rename("renamed.mp4")
    assert "imported before" in run_import("renamed.mp4", "talk.srt", "--speaker", "a").out
    (here / "talk.srt").write_text("0:00.5 --> 0:02.7\nбасқа уақыт\n", "utf-8")
    assert "is there already" in run_import("renamed.mp4", "talk.srt", "--speaker", "b", status=2).err
    assert clip_files(here / "corpus") == before
    assert not any("бір" in file.read_text("utf-8") for file in (here / "corpus/.import").iterdir())


def test_a_killed_import_goes_on_where_it_stopped(run_import, here):
    soundfile.write("long.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 16_000 * 59), 16_000)
    (here / "long.srt").write_text("".join(f"0:{n:02}.0 --> 0:{n:02}.9\nсөз\n\n" for n in range(59)), "utf-8")
    words = ["long.wav", "long.srt", "--speaker", "a"]
    command = [sys.executable, "-m", "espnet_avsr", "corpus", "import", *words, "--out", "corpus", "--nj", "1"]
    with subprocess.Popen(command) as first:
        while first.poll() is None and not any(here.glob("corpus/a/[!.]*.txt")):
            time.sleep(0.005)
        first.kill()
    finished = {file: state for file, state in clip_files(here / "corpus").items() if file.with_suffix(".txt").exists()}
    run_import(*words)
    after = clip_files(here / "corpus")
    assert len(after) == 2 * 59
    assert finished and finished.items() <= after.items()
    assert [file.suffix for file in (here / "corpus/.import").glob("[!.]*")] == [".json"]


def test_a_folder_pairs_files_and_one_bad_file_stops_no_other(data, run_import, here):
    for folder, video in {"day 1": "awkward/reference.mp4", "day 2": "faults/talk.mp4"}.items():
        (here / "raw" / folder).mkdir(parents=True)
        shutil.copyfile(data / video, here / "raw" / folder / "talk.MP4")
    shutil.copyfile("talk.mp4", "raw/same.mp4")
    shutil.copyfile("talk.srt", "raw/same.srt")
    shutil.copyfile("talk.srt", "raw/day 1/Talk.srt")
    shutil.copyfile("talk.srt", "raw/day 2/talk.kk.vtt")
    (here / "raw/day 2/talk.ru.vtt").write_text(SENTENCES.replace("бір екі", "раз два"), "utf-8")
    (here / "raw/broken.mp4").write_text("not a video")
    shutil.copyfile("talk.srt", "raw/lost.srt")
    printed = run_import("raw", "--speaker", "a", status=2)
    assert transcripts(here / "corpus") == {
        "a/day_2-talk_00000400.txt": "бір екі",
        "a/day_2-talk_00001600.txt": "үш төрт",
        "a/same_00000400.txt": "бір екі",
        "a/same_00001600.txt": "үш төрт",
    }
    for message in ("error: raw/broken.mp4", "raw/lost.srt is not used", "is a copy of raw/same.mp4"):
        assert message in printed.err

    (here / "raw/broken.mp4").unlink()
    for file in here.glob("corpus/a/same_00000400.*"):
        file.unlink()
    assert "1 of its clips were deleted" in run_import("raw", "--speaker", "a").err
    assert len(transcripts(here / "corpus")) == 3
    run_import("raw/same.mp4", "raw/same.srt", "--speaker", "a")
    assert len(transcripts(here / "corpus")) == 4


def test_two_recordings_of_one_name_are_both_kept(data, run_import, here):
    run_import("talk.mp4", "talk.srt", "--speaker", "a")
    for _ in range(2):
        run_import(data / "faults/talk.mp4", "talk.srt", "--speaker", "a")
        assert len(transcripts(here / "corpus")) == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["talk.srt", "talk.mp4"], "talk.mp4 is no transcript"),
        (["talk.mp4", "missing.srt"], "missing.srt does not exist"),
        (["talk.mp4", "notes.docx"], "save it as notes.txt"),
        ([".", "talk.srt"], "is a folder"),
        (["talk.mp4", "talk.srt", "--speaker", "../a"], "cannot name a folder"),
        (["talk.mp4", "talk.srt", "--report", "talk.srt"], "give another --report"),
        (["talk.mp4", "--min_confidence", "80"], "from 0 to 1"),
    ],
)
def test_mistakes_get_one_line(words, message, cli, here):
    assert message in cli.refused("corpus", "import", *words, "--out", "corpus")
    assert not (here / "corpus").exists()


@pytest.fixture
def grid_talk(data, here):
    """talk.wav with four GRID sentences, and the options that recognise it."""
    clips = sorted((data / "grid/s1").iterdir())[::230]
    soundfile.write("talk.wav", np.concatenate([read_sound(str(clip)) for clip in clips]), 16_000)
    rows = [(data / f"grid/alignments/s1/{clip.stem}.align").read_text().splitlines() for clip in clips]
    said = [" ".join(word for row in own if (word := row.split()[-1]) not in ("sil", "sp")) for own in rows]
    return said, ["--model", data / "models/grid_0.2.zip", "--speaker", "a"]


def test_an_untimed_text_gives_the_sentences_that_were_said(grid_talk, run_import, here):
    said, options = grid_talk
    (here / "text.txt").write_text("\n".join(["A TALK", said[0], "nobody ever said this", said[1], said[3]]))
    printed = run_import("talk.wav", "text.txt", *options)
    found = transcripts(here / "corpus")
    assert list(found.values()) == [said[0], said[1], said[3]]
    assert [int(name[7:15]) // 2978 for name in found] == [0, 1, 3]  # each GRID clip has 2,978 ms of sound
    assert 'text.txt:3: this text was not found in the speech ("nobody ever said this")' in printed.err
    assert f'this speech was not found in the text ("{said[2]}")' in printed.err
    assert not list(here.glob("corpus/a/*.machine"))


def test_with_no_text_the_models_words_are_marked(grid_talk, run_import, here):
    said, options = grid_talk
    assert "confidence is low" in run_import("talk.wav", *options, "--min_confidence", 1, status=2).err
    run_import("talk.wav", *options, "--min_confidence", 0.1)
    assert list(transcripts(here / "corpus").values()) == said
    assert len(list(here.glob("corpus/a/*.machine"))) == 4


def write_conversation(data, stem, speakers, first_utterance, labels=()):
    """LibriSpeech readers in turn, 6 s each, with a cue for each turn."""
    turns = []
    for number, speaker in enumerate(speakers):
        files = sorted((data / "librispeech" / speaker).glob("*/*.flac"))[first_utterance:]
        speech = np.concatenate([soundfile.read(file)[0] for file in files[:8]])
        offset = 6 * 16_000 * speakers[:number].count(speaker)
        turns.append(np.pad(speech[offset : offset + 6 * 16_000], (0, 16_000)))
    soundfile.write(f"{stem}.wav", np.concatenate(turns), 16_000)
    labels = [*labels, *[""] * len(speakers)]
    cues = [
        f"0:{7 * n:02}.0 --> 0:{7 * n + 6:02}.0\n{labels[n]}reader {speaker}\n" for n, speaker in enumerate(speakers)
    ]
    stem.with_suffix(".srt").write_text("\n".join(cues), "utf-8")


def test_one_person_has_one_folder_whatever_the_labels_say(data, run_import, here):
    write_conversation(data, here / "one", ["1284", "260"] * 2, 0, ["Aigul: ", ">> ", ">> "])
    write_conversation(data, here / "two", ["5105", "1284"] * 2, 4, ["Speaker 1: ", "Speaker 2: "] * 2)
    write_conversation(data, here / "three", ["260", "260"], 8, ["Speaker 1: "])
    for name in ("one", "two", "three"):
        run_import(f"{name}.wav", f"{name}.srt")
    readers = {}
    for file, text in transcripts(here / "corpus").items():
        readers.setdefault(file.partition("/")[0], []).append(text.removeprefix("reader "))
    assert readers["Aigul"] == ["1284"] * 4
    assert sorted(readers.values()) == [["1284"] * 4, ["260"] * 4, ["5105"] * 2]


def test_a_listener_is_not_in_the_speakers_clip(data, run_import, here):
    (here / "talk.srt").write_text("0:00.0 --> 0:02.9\nbin blue at f three soon\n")
    run_import(data / "awkward/two_faces.mp4", "talk.srt")
    (clip,) = here.glob("corpus/*/*.mp4")
    frame = frames_of(clip)[40]
    is_lit = frame.max(axis=(0, 2)) > 30
    assert is_lit.any() and not is_lit[: len(is_lit) // 2].any()  # the man who speaks is on the right


def test_a_last_letter_that_ctc_puts_off_does_not_lose_the_sentence(data, run_import, here):
    """The GRID model writes it 3 s into a clip, which is after the end of a segment of a longer recording."""
    run_import(data / "faults/talk.mp4", "--model", data / "models/grid_0.2.zip")
    assert list(transcripts(here / "corpus").values()) == ["place white at d two now", "bin blue at f three soon"]
    assert len(list(here.glob("corpus/*/*.mp4"))) == 2
