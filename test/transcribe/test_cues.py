from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr import Segment, Transcript, Word
from espnet_avsr.transcribe.cues import cues_of

TEXTS = st.one_of(st.text("аб.,", min_size=1, max_size=20), st.just("Mr."))
SPOKEN = st.lists(st.tuples(TEXTS, st.floats(0, 1.5), st.floats(0, 3)), max_size=40)


def segment(spoken, start=0.0, speaker=None):
    """`spoken` has each word's text, the pause before it and its length."""
    words = []
    for text, pause, length in spoken:
        words.append(Word(text, start + pause, start + pause + length, 1.0))
        start = words[-1].end
    return Segment(0.0, start, " ".join(word.text for word in words), ("audio",), tuple(words), speaker)


def transcript(*segments, silence_after=0.0):
    return Transcript("", ("audio",), None, max(each.end for each in segments) + silence_after, segments)


def evenly(text, seconds_per_word=0.3):
    return [(word, 0.0, seconds_per_word) for word in text.split()]


@settings(max_examples=200)
@given(SPOKEN, SPOKEN)
def test_captions_keep_their_limits_and_never_overlap_even_when_two_people_talk_at_once(first, second):
    both = transcript(segment(first, speaker="S1"), segment(second, speaker="S2"))
    cues = cues_of(both)
    for own in both.segments:
        lines = [line for cue in cues if cue.speaker == own.speaker for line in cue.lines]
        assert " ".join(lines) == own.text
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 for cue in cues)
    for name in ("srt", "vtt"):
        events = pysubs2.SSAFile.from_string(both.render(name), name).events
        assert len(events) == len(cues)
        assert all(700 <= event.end - event.start <= 7001 for event in events)
        assert all(one.end <= other.start for one, other in pairwise(events))
    if cues:
        assert cues[0].start >= 0 and cues[-1].end <= max(both.duration, 0.7 * len(cues)) + 0.001


@given(st.lists(st.tuples(TEXTS, st.floats(0, 1.5), st.floats(0.71, 3)), max_size=40))
def test_captions_that_have_room_cover_their_words_and_break_at_pauses(spoken):
    for cue in cues_of(transcript(segment(spoken))):
        assert cue.start - 0.001 <= cue.words[0].start and cue.words[-1].end <= cue.end + 0.101
        assert all(other.start - one.end < 0.6 or one.text == "Mr." for one, other in pairwise(cue.words))


def test_quick_sentences_share_a_caption_and_do_not_fall_behind():
    cues = cues_of(transcript(segment(evenly("Иә. " * 60, 0.2))))
    assert all(abs(cue.start - cue.words[0].start) <= 0.2 for cue in cues)


def test_a_short_answer_of_another_speaker_starts_early_in_the_silence_before_it():
    answer = segment(evenly("Иә.", 0.2), start=2.0, speaker="S1")
    cues = cues_of(transcript(answer, segment(evenly("Онда біз кеттік."), start=2.3, speaker="S2"), silence_after=1))
    assert [(cue.start, cue.end) for cue in cues] == [(1.5, 2.2), (2.2, 3.5)]


def test_a_sentences_last_word_gets_no_caption_of_its_own():
    text = "of a public penance before they could be admitted to the communion of the donatists."
    assert [len(cue.words) for cue in cues_of(transcript(segment(evenly(text))))] == [12, 3]


def test_two_people_who_talk_at_once_share_the_time():
    first, second = (segment(evenly("бір екі үш төрт", 1.0), start, name) for start, name in [(0, "S1"), (0.2, "S2")])
    assert [(cue.start, cue.end) for cue in cues_of(transcript(first, second))] == [(0, 2.0), (2.0, 4.2)]


@pytest.mark.parametrize("words_before", range(22))
def test_nothing_breaks_after_an_abbreviation(words_before):
    spoken = [*evenly("word " * words_before + "Mr."), ("Quilter", 0.8, 0.3), *evenly("және Қ. Тоқаев т.б. келді.")]
    cues = cues_of(transcript(segment(spoken)))
    assert not any(line.endswith(("Mr.", "Қ.", "т.б.")) for cue in cues for line in cue.lines)


def test_speakers_are_named_and_their_names_stay_text():
    turns = [("Бір екі үш.", "S1"), ("Төрт бес алты.", "S1"), ("Жеті сегіз он.", "<b>\nA")]
    talk = transcript(*(segment(evenly(text), 2.0 * turn, name) for turn, (text, name) in enumerate(turns)))
    assert talk.render("srt").splitlines()[2::4] == [
        "[S1]: Бір екі үш.",
        "Төрт бес алты.",
        "[&lt;b&gt; A]: Жеті сегіз он.",
    ]
    assert talk.render("vtt").splitlines()[3::3][1:] == ["<v S1>Төрт бес алты.", "<v &lt;b&gt; A>Жеті сегіз он."]
