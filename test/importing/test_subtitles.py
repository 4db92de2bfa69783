"""A subtitle's spoken words become the transcript: all of them, and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_avsr.curation.subtitles import is_subtitle_file, read_cues
from espnet_avsr.io.errors import UserError
from espnet_avsr.search.interface import Word
from espnet_avsr.transcribe.transcript import Segment, Transcript


@pytest.fixture
def cues_of(tmp_path):
    def read(text, suffix=".srt"):
        (file := tmp_path / f"a{suffix}").write_bytes(text.encode())
        return read_cues(file)

    return read


def srt(*texts):
    """Cues of 2 s, each starting as the one before ends."""
    return "".join(f"{n + 1}\n00:00:{2 * n:02},000 --> 00:00:{2 * n + 2:02},000\n{t}\n\n" for n, t in enumerate(texts))


def spoken(cues):
    return [(cue.speaker, cue.text) for cue in cues if cue.text]


def test_the_reported_files(data):
    def read(name):
        return read_cues(data / "faults" / name)

    assert [cue.text for cue in read("last_line_number.srt")] == ["бұл оқиға болған жыл 1991", "бірінші жол екінші жол"]
    assert [(cue.start, cue.end, cue.speaker, cue.text) for cue in read("short_times.vtt")] == [
        (500, 2900, "Guest", "бірінші жол"),
        (3000, 5900, "Guest", "екінші жол"),
    ]
    assert [(cue.start, cue.end, cue.text, cue.machine_made) for cue in read("rolling.vtt")] == [
        (500, 2990, "place white at d two now", True),
        (3000, 5900, "bin blue at f three soon", True),
    ]
    assert spoken(read("labels_and_sounds.vtt")) == [
        ("Қонақ", "сәлем"),
        *(("ЖҮРГІЗУШІ", text) for text in ["қалайсың", "саны 2020", "25", "бағасы {арзан} емес 3 < 5"]),
    ]
    assert [cue.text for cue in read("rare_key_frames.srt")] == ["bin blue at f three soon"] * 3


@pytest.mark.parametrize(
    ("typed", "speaker", "words"),
    [
        ("Айгүл: сәлем", "Айгүл", "сәлем"),
        ("Айгүл Серікқызы:\nсәлем", "Айгүл Серікқызы", "сәлем"),
        ("Dr. Smith: Come in.", "Dr. Smith", "Come in."),
        ("SPEAKER_01: hello", "SPEAKER_01", "hello"),
        ("2-қонақ: сәлем", "2-қонақ", "сәлем"),
        ("[dr. smith]: hello", "dr. smith", "hello"),
        ("[John] Hello", "John", "Hello"),
        (">> JOHN (V.O.): HELLO", "JOHN", "HELLO"),
        ("&gt;&gt; hello", None, "hello"),
        ("(sighs) <b>ANNA:</b> well", "ANNA", "well"),
        ("<v.loud Tom &amp; Co>hi</v>", "Tom & Co", "hi"),
        ("Ол айтты: келемін", None, "Ол айтты: келемін"),
        ("Мысалы: алма", None, "Мысалы: алма"),
        ("HE SAID: GO", None, "HE SAID: GO"),
        ("Сағат 10:30 болды", None, "Сағат 10:30 болды"),
        ("I said to\nJohn: go", None, "I said to John: go"),
        ("- Сәлем", None, "Сәлем"),
        ("Алматы\n– үлкен қала", None, "Алматы – үлкен қала"),
        ("-5 градус", None, "-5 градус"),
        ("сәлем (күледі) қалайсың", None, "сәлем қалайсың"),
        ("(есік ашылды) Кім бұл?", None, "Кім бұл?"),
        ("Кел.\n(есік\nашылды)", None, "Кел."),
        ("Алматы (ең үлкен қала) өсті", None, "Алматы (ең үлкен қала) өсті"),
        ("[Music] yes *laughs* no <күлкі>", None, "yes no"),
        ("♪ la la\nla la ♪", None, ""),
        ("♪ la la\n♪ la la", None, ""),
        ("♪ la ♪\nстоп", None, "стоп"),
        ("♪♪\nстоп", None, "стоп"),
        ("# la la #", None, ""),
        ("Subtitles by the community", None, ""),
        ('{\\an8}<font color="#fff">бір</font>\\Nекі<BR>үш', None, "бір екі үш"),
        ("ж<i>ар</i>ты <ruby>a<rt>x</rt></ruby>", None, "жарты a"),
        ("&lt;i&gt; &amp;amp; R&D a&notb&nbsp;&#1241;", None, "<i> &amp; R&D a&notb ә"),
        ("3 < 5 > 2, a --> b", None, "3 < 5 > 2, a --> b"),
        ("2", None, "2"),
        ("бір\n\nекі", None, "бір екі"),
    ],
)
def test_a_cue(typed, speaker, words, cues_of):
    first, second = cues_of(srt(typed, "END"))
    assert (first.speaker, first.text, second.text) == (speaker, words, "END")


@pytest.mark.parametrize(
    "typed",
    ["- Иә?\n- Жоқ.", "- Иә? - Жоқ.", "А: Иә?\nБ: Жоқ.", "ҚОНАҚ: Иә? ТІЛШІ: Жоқ.", "<v a>Иә?</v> <v b>Жоқ.</v>"],
)
def test_two_speakers_in_a_cue(typed, cues_of):
    (cue,) = cues_of(srt(typed))
    assert (cue.text, cue.speaker, cue.several_speakers) == ("Иә? Жоқ.", None, True)


def test_a_label_holds_until_the_speaker_changes(cues_of):
    cues = cues_of(srt("бір", "Марат: екі", "үш", ">> төрт", "бес"))
    assert [cue.speaker for cue in cues] == [None, "Марат", "Марат", None, None]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".srt", "1\n00:00:00,500 --> 00:00:02,000\nжыл\n1991\n2\n00:00:03,000 --> 00:00:04,250\n7"),
        (".srt", "00:00:00.5 --> 00:00:02\nжыл\n1991\n\n00:00:03:000 -> 00:00:04:250 X1:4\n7\n\n\n"),
        (".srt", "1\r\r\n0:0:0,500-->0:0:2,000\r\r\nжыл 1991\r\r\n\r\r\n2\r\r\n0:0:3,000-->0:0:4,250\r\r\n7\r\r\n"),
        (".srt", "2\n00:00:03,000 --> 00:00:04,250\n7\n \n\ufeff1\n00:00:00,500 --> 00:00:02,000\nжыл 1991\n"),
        (
            ".vtt",
            "WEBVTT\n\nSTYLE\n::cue {}\n\n0:00.5 --> 0:02.0\nжыл\n1991\n\nNOTE a\nb\n\nid\n00:03.000 --> 00:04.250\n7",
        ),
        (
            ".ttml",
            '<tt xmlns="http://www.w3.org/ns/ttml"><body><div><p begin="00:00:00.500" end="00:00:02.000">жыл<br/>1991'
            '</p><p begin="00:00:03.000" end="00:00:04.250">7</p></div></body></tt>',
        ),
        (".sbv", "0:00:00.500,0:00:02.000\nжыл\n1991\n\n0:00:03.000,0:00:04.250\n7\n"),
        (".txt", "1\r00:00:00,500 --> 00:00:02,000\rжыл 1991\r\r2\r00:00:03,000 --> 00:00:04,250\r7\r"),
        (
            ".ass",
            "[Script Info]\nScriptType: v4.00+\n[Events]\n"
            "Dialogue: 0,0:00:00.50,0:00:02.00,Default,,0,0,0,,{\\i1}жыл\\N1991\n"
            "Comment: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,no\n"
            "Dialogue: 0,0:00:03.00,0:00:04.25,Default,,0,0,0,,7\n",
        ),
    ],
)
def test_files_as_people_save_them(suffix, text, cues_of, tmp_path):
    assert [(cue.start, cue.end, cue.text) for cue in cues_of(text, suffix)] == [
        (500, 2000, "жыл 1991"),
        (3000, 4250, "7"),
    ]
    assert is_subtitle_file(tmp_path / f"a{suffix}")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a b", "a b\nc d", "c d\ne f", "e f\ne f"], ["a b", "c d", "e f", "e f"]),
        (["a", "a\nb", "a\nb\nc", "b\nc\nd"], ["a", "b", "c", "d"]),
        (["a", "a b", "a b c", "d", "d e"], ["a b c", "d e"]),
        (["<u>a</u> b c", "a <u>b</u> c", "a b <u>c</u>", "d"], ["a b c", "d"]),
        (["yes", "yes", "yes", "no"], ["yes", "yes", "yes", "no"]),
        (["no", "no way", "a\nb", "b\nc", "d\ne", "f\ng"], ["no", "no way", "a b", "b c", "d e", "f g"]),
    ],
)
def test_words_that_stay_on_the_screen_count_once(texts, expected, cues_of):
    assert [cue.text for cue in cues_of(srt(*texts))] == expected


def test_a_line_that_stays_while_the_next_is_spoken_ends_with_its_speech(cues_of):
    text = "".join(f"00:00:0{n},000 --> 00:00:0{n + 2},000\nline {n}\n\n" for n in range(4))
    assert [cue.end for cue in cues_of(text)] == [1000, 2000, 3000, 5000]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("just words", "a.srt is not SRT or WebVTT"),
        (srt("а") + "2\nsoon --> later\nб\n", "a.srt:6: "),
        (srt("а") + "2\n00:00:03,000 00:00:04,000\nб\n", "a.srt:6: "),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(text, message, cues_of):
    with pytest.raises(UserError, match=message):
        cues_of(text)


MARKUP_LIKE = ["<i>", "</b>", "<br>", "&amp;", "&lt;", "R&D", "{\\an8}", "{a}", "{i}", "-->", "3<5", "1991", "сөз", "a"]


@given(
    st.lists(st.sampled_from(MARKUP_LIKE), max_size=30),
    st.sampled_from([None, "S1", "dr. smith", "A <b> & {c}", "[Қонақ]"]),
    st.sampled_from(["srt", "vtt"]),
)
def test_our_own_captions_come_back_unchanged(tmp_path_factory, texts, speaker, form):
    texts = [word for text in texts for word in (text, "сөз")] or ["сөз"]
    words = tuple(Word(text, n / 4, (n + 1) / 4, 1.0) for n, text in enumerate(texts))
    segment = Segment(0.0, words[-1].end, " ".join(texts), ("audio",), words, speaker)
    file = tmp_path_factory.getbasetemp() / f"own.{form}"
    Transcript(segment.text, ("audio",), None, segment.end, (segment,)).write(file)
    cues = read_cues(file)
    assert " ".join(cue.text for cue in cues) == segment.text
    assert {cue.speaker for cue in cues} == {speaker}
