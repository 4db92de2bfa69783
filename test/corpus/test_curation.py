"""`corpus check`, `stats`, `sync` and `anonymize`."""

import json
import re
import shutil
import stat

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate
from tiny import frames_of

from espnet_avsr.corpus.speakers import Speaker, read_speakers
from espnet_avsr.face.sync import shifted
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound

SPEAKERS = "speaker,gender,age,topic\nvoice01,F,19,News\nvoice02,m,35,news\nvoice03,әйел,36,$x^$\nvoice04,male,51,\n"


def test_a_clean_corpus_has_no_problems(tiny_corpus, trained, cli):
    assert cli("corpus", "check", tiny_corpus).out == "20 utterances, 0 problems\n"
    assert cli("corpus", "check", trained[0] / "data", "--nj", 1).out == "20 utterances, 0 problems\n"


def test_check_lists_every_problem_with_its_file(corpus, data, cli):
    train, test = corpus / "train", corpus / "test"
    for speaker in sorted(corpus.iterdir()):
        shutil.move(speaker, (test if speaker.name == "voice05" else train) / speaker.name)
    (train / "voice01/001.txt").unlink()
    (train / "voice01/002.txt").write_text(" \n")
    (train / "voice01/003.mp4").write_bytes(b"")
    shutil.copy(data / "awkward/cut_off.mp4", train / "voice01/004.mp4")
    shutil.copy(data / "awkward/no_face.mp4", train / "voice02/001.mp4")
    shutil.copy(data / "awkward/no_audio.mp4", train / "voice02/002.mp4")
    soundfile.write(train / "voice02/003.wav", np.tile(read_sound(str(train / "voice02/003.mp4")), 2), 16_000)
    (train / "voice02/004.txt").write_text("сөз " * 90, "utf-8")
    (train / "voice03/001.txt").write_text("сәлем hello", "utf-8")
    shutil.copy(train / "voice03/002.mp4", train / "voice03/003.mp4")
    again = train / "voice04/001.mp4"  # coded once more, at another level
    write_video(test / "voice05/001.mp4", (p.whole() for p in read_pictures(again)), 0.4 * read_sound(str(again)))
    for suffix in (".mp4", ".txt"):
        (test / "voice04").mkdir(exist_ok=True)
        shutil.move(train / f"voice04/004{suffix}", test / "voice04")
    problems = json.loads(cli("corpus", "check", corpus, "--json", "--nj", 1, status=1).out)["problems"]
    expected = [
        ("unpaired", "voice01/001"),
        ("empty", "voice01/002"),
        ("empty", "voice01/003"),
        ("unreadable", "voice01/004"),
    ]
    expected += [("no_face", "voice02/001"), ("no_sound", "voice02/002"), ("lengths_disagree", "voice02/003")]
    expected += [("text_too_long", "voice02/004"), ("foreign_script", "voice03/001"), ("duplicate", "voice03/003")]
    expected += [("speaker_in_two_sets", "voice04/004"), ("recording_in_two_sets", "voice05/001")]
    assert [problem["kind"] for problem in problems] == [kind for kind, _ in expected]
    assert all(file in problem["message"] for problem, (_, file) in zip(problems, expected, strict=True))


def test_stats(corpus, cli, tmp_path):
    for speaker, text in {"voice01": "бір екі", "voice02": "бір үш", "voice03": "Бір, 4!"}.items():
        subset = {"voice01": "train", "voice02": "dev", "voice03": "test"}[speaker]
        for file in shutil.move(corpus / speaker, corpus / subset / speaker).glob("*.txt"):
            file.write_text(text, "utf-8")
    shutil.rmtree(corpus / "voice04")
    shutil.rmtree(corpus / "voice05")
    (corpus / "speakers.csv").write_text(SPEAKERS, "utf-8")
    printed = cli("corpus", "stats", corpus, "--out", tmp_path / "plots", "--json")
    figures = json.loads(printed.out)
    seconds = sum(len(frames_of(video)) for video in corpus.glob("test/*/*.mp4")) / 25
    expected = {"utterances": 4, "speakers": 1, "words": 8, "vocabulary": 2, "characters": 5, "oov": 50}
    assert figures["sets"]["test"] == {**expected, "hours": pytest.approx(seconds / 3600, rel=0.02)}
    assert (figures["sets"]["train"]["oov"], figures["sets"]["all"]["vocabulary"]) == (0, 4)
    assert [list(row.values()) for row in figures["age_by_gender"].values()] == [[0, 1], [1, 0], [0, 1], [0, 0]]
    assert list(figures["topic_hours"]) == ["News", "$x^$"]
    assert "no clips: voice04" in printed.err
    assert sorted(file.name for file in (tmp_path / "plots").glob("*.png")) == ["durations.png", "topics.png"]
    assert re.search(r"total +33% \(1\) +67% \(2\) +100% \(3\)", cli("corpus", "stats", corpus, "--out", tmp_path).out)


def test_stats_uses_the_split_of_stage_1(tiny_corpus, trained, cli, tmp_path):
    sets = json.loads(cli("corpus", "stats", tiny_corpus, "--json", "--out", tmp_path).out)["sets"]
    words = " ".join(read_table(trained[0] / "data/test/text").values()).split()
    assert (sets["test"]["words"], sets["test"]["vocabulary"]) == (len(words), len(set(words)))


@pytest.mark.parametrize(
    "text",
    [
        'speaker,gender,age,topic\n007,female,42,"law,\nscience"\n',
        "\ufeffOur speakers;;;\r\n\r\nAge ; Speaker ID;Topic;Sex\r\n;;;\r\n42,0;7;law, science;F\r\n",
        "sep=\t\nДиктор\tЖынысы\tЖасы\tТақырып\tnote\n007\tӘйел\t36 - 50\t law,  science \tx\n",
    ],
)
def test_speakers_as_spreadsheets_save_them(text, tmp_path):
    (tmp_path / "speakers.csv").write_bytes(text.encode())
    assert read_speakers(tmp_path / "speakers.csv", {"007": "007"}) == {
        "007": Speaker("female", "36–50", "law, science")
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,f,30\n", "no header row"),
        ("speaker,age\na,1985\n", "csv:2: '1985' is not an age"),
        ("speaker,age\na,30\n\na,60\n", "csv:4: speaker a is listed again"),
        ("speaker,topic\na,law, science\n", "csv:2: more cells"),
    ],
)
def test_an_ambiguous_speakers_file_is_refused(text, message, tmp_path):
    (tmp_path / "speakers.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_speakers(tmp_path / "speakers.csv", {"a": "a"})


@pytest.fixture(scope="module")
def out_of_step(data, tmp_path_factory):
    """40 GRID clips under four speakers' names. Returns the folder, and how late each clip's sound is."""
    folder, late = tmp_path_factory.mktemp("sync"), {}
    videos = sorted((data / "grid/s1").iterdir())[3::20]
    for number, video in enumerate(videos[:40]):
        (speaker := folder / f"p{number % 4}").mkdir(exist_ok=True)
        shutil.copy(video, speaker)
        (speaker / f"{video.stem}.txt").write_text("сөз", "utf-8")
        late[f"{speaker.name}-{video.stem}"] = milliseconds = [0, 0, 200, 0, 0, -360, 0][number % 7]
        soundfile.write(speaker / f"{video.stem}.wav", shifted(read_sound(str(video)), -milliseconds), 16_000)
    shutil.copy(data / "awkward/audio_200ms_late.mp4", folder / "p0/late.mp4")
    shutil.copy(data / "awkward/no_face.mp4", folder / "p0/faceless.mp4")
    shutil.copy(videos[41], folder / "p0/dubbed.mp4")
    soundfile.write(folder / "p0/dubbed.wav", read_sound(str(data / "kk_speech/audio/kzaudio_1.wav"))[:48_000], 16_000)
    return folder, {**late, "p0-late": 200}


def test_sync_finds_offsets_and_is_unsure_where_there_is_none_to_find(out_of_step, cli):
    folder, late = out_of_step
    header, *rows = (line.split("\t") for line in cli("corpus", "sync", folder).out.splitlines())
    found = {key: (int(offset), float(confidence)) for key, offset, confidence in rows}
    assert header == ["id", "offset_ms", "confidence"]
    assert {key: found[key][0] for key in late} == pytest.approx(late, abs=40)
    assert np.median([found[key][1] for key in late]) > 0.95
    assert found["p0-faceless"][1] == 0
    assert found["p0-dubbed"][1] < 0.95


def test_the_recipe_corrects_only_sure_offsets(out_of_step, data, cli, tmp_path):
    folder, late = out_of_step
    cli("run", "--corpus", folder, "--workdir", tmp_path, "--stop-stage", 3, "--sync", "true")
    moved = 0
    for dump in tmp_path.glob("dump/raw/org/*"):
        measured = read_table(dump / "sync.tsv")
        for key, stored in read_table(dump / "wav.scp").items():
            true = read_sound(str(next(data.glob(f"grid/s1/{key[3:]}.*"))))
            lag = (correlate(read_sound(stored), true).argmax() - len(true) + 1) / 16
            sure = float(measured[key].split()[1]) >= 0.95
            assert lag == (pytest.approx(0, abs=40) if sure and late[key] else late[key])
            moved += lag != late[key]
    assert moved >= 9


def test_anonymize_leaves_no_trace_outside_the_key(corpus, cli, tmp_path):
    (folder := corpus / "Айгүл Secretova").mkdir()
    tags = {"title": "SECRET talk", "location": "+43.2220+076.8512/", "creation_time": "2021-05-07T10:00:00Z"}
    with av.open(str(corpus / "voice01/001.mp4")) as source, av.open(str(folder / "secret 2021-05-07.mov"), "w") as out:
        out.metadata.update(tags)
        streams = [out.add_stream_from_template(stream) for stream in source.streams]
        streams[0].metadata["handler_name"] = "SECRET phone"
        for packet in source.demux():
            if packet.size:
                packet.stream = streams[packet.stream.index]
                out.mux(packet)
    (folder / "secret 2021-05-07.txt").write_text("[Secret:] Мен Айгүлмін https://example.org/secret @secret", "utf-8")
    (corpus / "speakers.csv").write_text("speaker,name,age,topic\nАйгүл Secretova,Secret,42,=law\n", "utf-8")
    printed = cli("corpus", "anonymize", corpus, "--out", tmp_path / "copy", "--key", tmp_path / "key.json", "--nj", 1)
    files = [file for file in (tmp_path / "copy").rglob("*") if file.is_file()]
    assert len(files) == 3 * 21 + 1
    for file in files:
        assert re.fullmatch(r"\d{8}/\d{8}\.(mp4|wav|txt)|speakers\.csv", file.relative_to(tmp_path / "copy").as_posix())
        assert not re.search(rb"(?i)secret|voice0|http|43\.222|2021-05", file.read_bytes())
        assert file.stat().st_mtime < 1e9
    key = json.loads((tmp_path / "key.json").read_text("utf-8"))
    assert stat.S_IMODE((tmp_path / "key.json").stat().st_mode) == 0o600
    (new,) = (new for new, old in key["utterances"].items() if "secret" in old["id"])
    assert new in printed.err  # her name is spoken
    copy = tmp_path / "copy" / f"{new.replace('-', '/')}.mp4"
    assert copy.with_suffix(".txt").read_text("utf-8") == "мен айгүлмін\n"
    assert np.abs(np.array(frames_of(copy), int) - frames_of(corpus / "voice01/001.mp4")).mean() < 3
    with av.open(str(copy)) as container:
        assert not tags.keys() & container.metadata.keys()
    (topic,) = (new for new, old in key["topics"].items() if old == "=law")
    assert f"{new[:8]},unknown,36–50,{topic}" in (tmp_path / "copy/speakers.csv").read_text("utf-8")


def test_anonymize_overwrites_nothing_and_keeps_the_key_out_of_the_copy(corpus, cli, tmp_path):
    def refusal(out, key):
        return cli.refused("corpus", "anonymize", corpus, "--out", out, "--key", key)

    assert "inside the corpus" in refusal(corpus / "copy", tmp_path / "key")
    assert "not empty" in refusal(tmp_path, tmp_path.parent / "key")
    assert "outside --out" in refusal(tmp_path / "copy", tmp_path / "copy/key")
    assert "must be a new file" in refusal(tmp_path / "copy", corpus / "voice01/001.txt")
