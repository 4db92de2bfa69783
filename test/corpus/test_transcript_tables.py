"""Transcripts in one CSV or TSV file, and transcripts that have lost their Kazakh letters."""

import json
import shutil

import pytest
from small_corpora import put_sound, put_speakers, sets_of

from espnet_avsr.corpus.layouts import list_corpus
from espnet_avsr.corpus.lost_letters import Typed, lost_letters
from espnet_avsr.corpus.reader import read_corpus
from espnet_avsr.io.tables import read_table


def read(root):
    layout, entries = list_corpus(root)
    utterances, left_out = read_corpus(entries, "kk", layout, 1)
    return {u.id: u.text for u in utterances}, [str(error) for error in left_out.values()]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("t.csv", 'file,text\na/001.wav,"Бір, екі"\nb/001.wav,Үш\n'),
        ("t.CSV", '\ufeffМәтіндер;;\r\n\r\n№;Файл;Мәтін\r\n1;a\\001.WAV;"Бір,\r\nекі"\r\n;;\r\n2;B\\001;Үш\r\n'),
        ("t.csv", "sep=;\nSpeaker;File name;Transcription\na;1;Бір, екі\nb;1;Үш\n"),
        ("t.tsv", 'text\tpath\n"Бір" екі\tC:\\rec\\a\\001.wav\nҮш"\t/home/me/b/001.mp4'),
        ("t.tsv", 'audio\tsentence\ra/001\t"Бір, екі\rb/001\tҮш"\r'),
        ("t.csv", "a/001.wav|Бір, екі\nb/001.wav|Үш\n"),
        ("lists/t.csv", "id,audio_path,transcript_verbatim\n7,../a/001.wav,Бір екі\n8,../b/001.wav,Үш\n"),
    ],
)
def test_a_table_as_people_save_it(name, table, tmp_path):
    for speaker in "ab":
        put_sound(tmp_path / speaker / "001.wav")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(table.encode())
    assert read(tmp_path) == ({"a-001": "бір екі", "b-001": "үш"}, [])


def test_a_table_can_name_the_speakers_and_the_sets(stage_1, tmp_path):
    corpus = put_speakers(tmp_path / "c", "clips", clips=4, text=None)
    rows = [
        "file,text,speaker,split",
        "1.wav,бір,a,train",
        "2.wav,екі,b,train",
        "3.wav,үш,c,valid",
        "4.wav,төрт,d,Test",
    ]
    (corpus / "all.csv").write_text("\n".join(rows), "utf-8")
    stage_1(corpus)
    assert sets_of(tmp_path) == {"train": {"a", "b"}, "dev": {"c"}, "test": {"d"}}
    (corpus / "all.csv").write_text("\n".join(rows).replace("b,train", "b,test").replace("бір", "бес"), "utf-8")
    stage_1(corpus)
    assert (sets_of(tmp_path)["test"], sets_of(tmp_path, "text")["train"]) == ({"b", "d"}, {"бес"})


def test_a_speaker_is_one_person_however_their_cells_are_typed(tmp_path):
    put_speakers(tmp_path, "clips", clips=3, text=None)
    (tmp_path / "t.csv").write_text("file,text,speaker\n1,а,Aigul\n2,б,aigul.\n3,в, AIGUL\n", "utf-8")
    assert list(read(tmp_path)[0]) == ["Aigul-1", "Aigul-2", "Aigul-3"]


def test_each_speaker_or_set_can_have_a_table(tmp_path):
    put_speakers(tmp_path, "a", "b", clips=1, text=None)
    for speaker, text in {"a": "бір", "b": "екі"}.items():
        (tmp_path / speaker / "test.csv").write_text(f"file,text\n1.wav,{text}\n", "utf-8")
    assert read(tmp_path) == ({"a-1": "бір", "b-1": "екі"}, [])
    assert {entry.subset for entry in list_corpus(tmp_path)[1]} == {"test"}


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("file,text\n1.wav,бір\n".encode(), "t.csv:2: '1.wav' could be"),
        ("file,text\na/9.wav,бір\n".encode(), "t.csv:2: 'a/9.wav' is not in the corpus"),
        ("file,text\na/1.wav,бір\na/1,екі\n".encode(), "different texts"),
        ("file,text\na/1.wav,бір, екі\n".encode(), "t.csv:2: more cells"),
        ("file,text\na/1.wav,бар\n".encode("cp1251"), "t.csv is not UTF-8"),
        (b"file,seconds\na/1.wav,3\n", "no header row with a file and a text column"),
    ],
)
def test_an_ambiguous_table_gives_its_cause(table, reason, tmp_path):
    put_speakers(tmp_path, "a", "b", clips=1, text=None)
    (tmp_path / "t.csv").write_bytes(table)
    texts, reasons = read(tmp_path)
    assert not texts
    assert any(reason in each for each in reasons)


def test_a_published_table_with_several_kinds_of_transcript(data, tmp_path):
    shutil.copy(data / "kk_speech/metadata.csv", tmp_path)
    (tmp_path / "audio").symlink_to(data / "kk_speech/audio")
    texts, reasons = read(tmp_path)
    assert (len(texts), len(reasons)) == (21, 10)  # ten of its rows have no recording
    assert texts["audio-kzaudio_1"].startswith("біз өзімізге влажение")


def through_windows_1251(text):
    return text.encode("cp1251", "replace").decode("cp1251")


def test_real_sentences_are_found_after_windows_1251_and_never_before(data):
    lines = [line for file in data.glob("text/kk_[ct]*") for line in file.read_text("utf-8").splitlines()]
    assert len(lines) > 1000
    assert not lost_letters({line: Typed(line, "speaker", "file") for line in lines})
    damaged = {through_windows_1251(line) for line in lines if set(line.lower()) & set("әғқңөұүһ")}
    assert lost_letters({line: Typed(line, "speaker", "file") for line in damaged}).keys() == damaged


@pytest.mark.parametrize("text", ["Бар ма? Иә.", "Қалайсың?жақсы ма?", "Что?Нет", "Кім?.. Сен бе?!"])
def test_a_real_question_mark_is_no_lost_letter(text):
    assert not lost_letters({"key": Typed(text, "speaker", "file")})


def test_lost_letters_are_reported_and_not_trained_on(stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", "train/a", "train/b", "dev/c", "test/d")
    for name, text in {"a/1": "Сәлем!", "a/2": "Ол жоқ", "b/1": "Ол бар ма?"}.items():
        (corpus / f"train/{name}.txt").write_text(through_windows_1251(text), "utf-8")
    problems = json.loads(cli("corpus", "check", corpus, "--json", "--nj", 1, status=1).out)["problems"]
    assert [(each["kind"], each["utterance"]) for each in problems] == [
        ("lost_letters", "a-1"),
        ("lost_letters", "a-2"),
    ]
    assert "a/1.txt has lost Kazakh letters ('С?лем!')" in stage_1(corpus)
    assert list(read_table(tmp_path / "data/train/text")) == ["b-1", "b-2"]
