"""Matching an untimed text to recognised words, and choosing what is sure. The "recogniser" here is a known error."""

import random
from itertools import batched, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from espnet_avsr.align.text_matching import AT_BREAK, INSIDE_PHRASE, SAME, Token, match_text
from espnet_avsr.curation.importing import from_text
from espnet_avsr.curation.importing.clips import PlannedClip, joined
from espnet_avsr.curation.importing.from_recogniser import clips_from_recogniser
from espnet_avsr.curation.importing.phrases import find_phrases
from espnet_avsr.curation.importing.untimed_text import read_untimed_text
from espnet_avsr.search.interface import Word
from espnet_avsr.transcribe.transcript import Segment

LETTERS = "абгдежзиклмнопрстушыәғқңөұүі"


def random_sentence(rng):
    return " ".join("".join(rng.choices(LETTERS, k=rng.randint(2, 9))) for _ in range(rng.randint(5, 10)))


def misheard(sentence, error_rate, rng):
    """Letters and spaces are replaced, dropped and added."""
    wrong = (rng.choice(["", rng.choice(LETTERS), letter + rng.choice(LETTERS + " ")]) for letter in sentence)
    return "".join(error if rng.random() < error_rate else right for right, error in zip(sentence, wrong, strict=True))


def tokens(sentences):
    return [
        Token(word, INSIDE_PHRASE if place else AT_BREAK)
        for sentence in sentences
        for place, word in enumerate(sentence.split())
    ]


def spoken(sentences, pause=1.0, confidence=0.95):
    """Words and phrases for sentences said at 0.08 s a letter. "~" is speech in which the recogniser found nothing."""
    words = []
    speech = [False] * 25
    starts = []
    for sentence in sentences:
        starts.append(len(speech) / 25)
        for text in sentence.split():
            start = len(speech) / 25
            speech += [True] * 2 * len(text)
            if "~" not in text:
                words.append(Word(text, start, len(speech) / 25, 0.1 if "?" in text else confidence))
        speech += [False] * round(25 * pause)
    segments = [Segment(words[0].start, words[-1].end, "", ("audio",), tuple(words))]
    return words, find_phrases(segments, np.array(speech)), starts


@pytest.fixture
def imported(tmp_path):
    def run(text, said, **options):
        (tmp_path / "a.txt").write_text(text, "utf-8")
        words, phrases, _ = spoken(said, **options)
        clips, omissions = from_text.clips_from_text(read_untimed_text(tmp_path / "a.txt", None), words, phrases, None)
        return joined(clips), [(omission.reason, omission.text) for omission in omissions]

    return run


WORDS = st.lists(st.text("abc", min_size=1, max_size=4), max_size=12)


@given(WORDS, WORDS)
def test_matches_cover_both_sides_in_order_and_their_edits_are_true(written, recognised):
    matches = match_text(tokens(written), tokens(recognised))
    assert [number for match in matches for number in match.written] == list(range(len(written)))
    assert [number for match in matches for number in match.recognised] == list(range(len(recognised)))
    for match in matches:
        if not match.skipped:
            text = "".join(f"{written[number]} " for number in match.written)
            speech = "".join(f"{recognised[number]} " for number in match.recognised)
            assert len(text) == len(match.edits.replace("+", ""))
            assert len(speech) == len(match.edits.replace("-", ""))
            assert len(match.edits) - match.edits.count(SAME) >= Levenshtein.distance(text, speech)


@pytest.mark.parametrize(("error_rate", "least_kept"), [(0.0, 1.0), (0.1, 0.93), (0.25, 0.8)])
def test_sentences_that_were_both_said_and_written_are_kept_and_no_others(error_rate, least_kept, tmp_path):
    rng = random.Random(0)
    sentences = [random_sentence(rng) for _ in range(200)]
    said = [sentence for sentence in sentences if rng.random() > 0.1]
    written = [sentence for sentence in sentences if rng.random() > 0.1]
    (tmp_path / "a.txt").write_text("\n".join(written), "utf-8")
    words, phrases, starts = spoken([misheard(sentence, error_rate, rng) for sentence in said])
    clips, _ = from_text.clips_from_text(read_untimed_text(tmp_path / "a.txt", "kk"), words, phrases, "kk")
    for clip in clips:
        inside = [text for text, start in zip(said, starts, strict=True) if clip.start <= start < clip.end]
        assert clip.text == " ".join(inside)
    assert len(" ".join(clip.text for clip in clips)) >= least_kept * len(" ".join(set(said) & set(written)))


def test_a_passage_is_found_in_a_whole_book_and_in_a_text_that_repeats_itself():
    rng = random.Random(1)
    book = [random_sentence(rng) for _ in range(2000)]
    first = len(tokens(book[:900]))
    matches = match_text(tokens(book), tokens(book[900:920]))
    assert [n for match in matches if not match.skipped for n in match.written] == list(
        range(first, len(tokens(book[:920])))
    )
    repeated = tokens(book[:5] * 40)
    assert all(set(match.edits) == {SAME} for match in match_text(repeated, repeated))


def test_the_wrong_text_gives_no_clip(imported):
    rng = random.Random(2)
    clips, _ = imported("\n".join(random_sentence(rng) for _ in range(100)), [random_sentence(rng) for _ in range(100)])
    assert not clips


def test_an_interview_as_people_type_it(imported):
    text = """# Сұхбат
Орны: Алматы қаласы

Айгүл: Сәлеметсіз бе, құрметті қонақ! [күлкі] Сіз қашан
келдіңіз бұл жаққа?

**Марат Оспанов:** Мен 1991 жылы (анығын білмеймін) осында келдім.
Бұл сөйлем ешқашан айтылған емес еді.
00:12 Айгүл: Рақмет сізге, сау болыңыз.
"""
    said = [
        "сәлеметсіз бе құрметті қонақ",
        "сіз қашан келдіңіз бұл жаққа",
        "мен бір мың тоғыз жүз тоқсан бірінші жылы осында келдім",
        "оны жазып алмаған көрінеді",
        "~~~~~~~~~~",
        "рахмет сізге сау болыңыз",
    ]
    clips, omissions = imported(text, said)
    assert [(clip.speaker, clip.text) for clip in clips] == [
        ("Айгүл", "Сәлеметсіз бе, құрметті қонақ!"),
        ("Айгүл", "Сіз қашан келдіңіз бұл жаққа?"),
        ("Марат Оспанов", "Мен 1991 жылы осында келдім."),
        ("Айгүл", "Рақмет сізге, сау болыңыз."),
    ]
    assert omissions == [
        (from_text.NOT_SAID, "Сұхбат Алматы қаласы"),
        (from_text.NOT_SAID, "(анығын білмеймін)"),
        (from_text.NOT_SAID, "Бұл сөйлем ешқашан айтылған емес еді."),
        (from_text.NOT_WRITTEN, "оны жазып алмаған көрінеді"),
        (from_text.UNRECOGNISED, ""),
    ]


AROUND = ["the weather was fine that morning", "and so they all went home again"]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("she bought a red dress there", "she bought a green dress there"),
        ("she bought a dress there", "she bought a green dress there"),
        ("she never bought a dress there", "she bought a dress there"),
        ("she bought a dress there", "she bought a dress ~~~~~"),  # it may or may not have been said
        ("she bought a dress there", "she bought______________________________ a dress there"),  # a word hides others
    ],
)
def test_a_good_recogniser_tells_a_single_wrong_word(written, said, imported):
    clips, _ = imported("\n".join([AROUND[0], written, AROUND[1]]), [AROUND[0], said, AROUND[1]])
    assert [clip.text for clip in clips] == AROUND


def test_a_heading_with_a_colon_names_no_speaker(imported):
    clips, _ = imported("Venue: Grand Hotel Astoria\n" + "\n".join(AROUND), AROUND)
    assert [(clip.speaker, clip.text) for clip in clips] == [(None, text) for text in AROUND]


@given(st.integers(0, 10**6))
def test_whatever_the_times_every_word_is_in_one_clip_or_is_reported(tmp_path_factory, seed):
    rng = random.Random(seed)
    text = [rng.choice(["ab", "abc.", "cab,", "(bc)", "cc\n", "bacab"]) for _ in range(rng.randint(1, 40))]
    (file := tmp_path_factory.getbasetemp() / "any.txt").write_text("abba " + " ".join(text))
    written = read_untimed_text(file, "en")
    segments = []
    time = 0.0
    for part in batched((word.typed for word in written if rng.random() < 0.9), rng.randint(1, 9)):
        words = []
        for typed in part:
            start = time + rng.choice([0, 0, 0, 0.1, 0.9])
            time = start + rng.choice([0, 0.1, 0.3, 0.5])
            words.append(Word(rng.choice([typed] * 8 + ["zzzzzz", "–"]), start, time, rng.random()))
        segments.append(Segment(words[0].start, time, "", ("audio",), tuple(words)))
    words = [word for segment in segments for word in segment.words]
    speech = np.repeat([rng.random() < 0.7 for _ in range(rng.randint(0, 8 + int(6 * time)))], 5).astype(bool)
    phrases = find_phrases(segments, speech)
    assert [number for phrase in phrases for number in phrase.words] == list(range(len(words)))
    assert all(earlier.start <= earlier.end <= later.start for earlier, later in pairwise(phrases))
    clips, omissions = from_text.clips_from_text(written, words, phrases, "en")
    assert all(clip.start < clip.end for clip in clips)
    accounted = [clip.text for clip in clips] + [omission.text for omission in omissions if omission.line]
    assert sorted(" ".join(accounted).split()) == sorted(" ".join(word.typed for word in written).split())


def test_a_pause_that_whisper_counts_into_a_word_is_still_found():
    speech = np.array([True] * 50 + [False] * 25 + [True] * 50)
    for times in ([0, 1, 3, 4, 5], [0, 1, 2, 4, 5]):
        words = tuple(Word(text, times[n], times[n + 1], 1.0) for n, text in enumerate(["a", "b", "c", "d"]))
        first, second = find_phrases([Segment(0, 5, "", ("audio",), words)], speech)
        assert (first.words, second.words) == (range(2), range(2, 4))
        assert 2 < first.end <= second.start < 3


def test_the_recognisers_own_words_are_kept_only_where_it_is_confident():
    said = ["one two three four", "five s?x seven eight", "[music]", "thank you " * 12, "nine ten eleven"]
    words, phrases, _ = spoken(said, pause=0.4)
    clips, omissions = clips_from_recogniser(words, phrases, None)
    assert [(clip.text, clip.machine_made) for clip in joined(clips)] == [(said[0], True), (said[4], True)]
    assert len(omissions) == 3


def test_phrases_are_joined_up_to_a_sentence_and_long_ones_cut_at_their_longest_pause():
    pauses = [None, 0.2, 0.6, 0.2, 0.2, 0.2, 0.2]
    phrases = [PlannedClip(4 * n, 4 * n + 4, str(n), "a" if n < 6 else "b", False, pauses[n], n == 4) for n in range(7)]
    assert [clip.text for clip in joined(phrases)] == ["0 1", "2 3 4", "5", "6"]
