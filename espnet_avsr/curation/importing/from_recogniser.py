"""Clips whose words come from the recogniser, kept only where it is confident."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.curation.importing.phrases import Phrase, SpeakingRate, is_too_fast
from espnet_avsr.curation.importing.untimed_text import ends_sentence, language_of
from espnet_avsr.curation.spoken_text import without_sounds
from espnet_avsr.search.interface import Word
from espnet_avsr.text.normalize import normalize

MIN_CONFIDENCE = 0.8

_WORST_WORD_SHARE = 0.4  # of the least mean confidence, that each word must reach
_MAX_COMPRESSION_RATIO = 2.4  # Whisper's own test for a text that repeats itself
_MAX_WORD_OVERLAP_SECONDS = 0.1


def clips_from_recogniser(
    words: Sequence[Word], phrases: Sequence[Phrase], lang: str | None, min_confidence: float = MIN_CONFIDENCE
) -> tuple[list[PlannedClip], list[Omission]]:
    """A machine-made clip for each phrase whose words have a mean confidence of `min_confidence` or more."""
    lang = lang or language_of(" ".join(word.text for word in words))
    rate = SpeakingRate(phrases, [normalize(word.text, lang) for word in words])
    clips = []
    omissions = []
    follows_clip = False
    for phrase in phrases:
        own = words[phrase.words.start : phrase.words.stop]
        text = without_sounds(" ".join(word.text for word in own))
        spoken = normalize(text, lang)
        pause = phrase.pause_before if follows_clip else None
        clip = PlannedClip(phrase.start, phrase.end, text, None, True, pause, ends_sentence(text))
        if not spoken or rate.is_too_slow(phrase.speech_seconds, len(spoken.replace(" ", ""))):
            reason = "there is speech here in which no words were recognised"
        elif _is_invented(spoken, phrase):
            reason = "the recogniser repeats itself, or wrote more than can be said in that time"
        elif any(earlier.end - later.start > _MAX_WORD_OVERLAP_SECONDS for earlier, later in pairwise(own)):
            reason = "two people speak at once"
        elif not _is_confident(own, min_confidence):
            reason = "the recogniser's confidence is low"
        else:
            reason = None
        follows_clip = reason is None
        if reason:
            omissions.append(Omission.of(clip, reason))
        else:
            clips.append(clip)
    return clips, omissions


def _is_confident(words: Sequence[Word], min_confidence: float) -> bool:
    confidences = [word.confidence for word in words]
    return fmean(confidences) >= min_confidence and min(confidences) >= _WORST_WORD_SHARE * min_confidence


def _is_invented(spoken: str, phrase: Phrase) -> bool:
    letters = spoken.encode("cp1251", errors="replace")  # one byte a letter, in Cyrillic too
    repeats = len(letters) > _MAX_COMPRESSION_RATIO * len(zlib.compress(letters))
    return repeats or is_too_fast(phrase.end - phrase.start, len(spoken.replace(" ", "")))
