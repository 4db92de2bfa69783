"""Speech that was recognised twice, because it reached two channels."""

from collections.abc import Iterable
from statistics import fmean

from espnet_avsr.transcribe.transcript import Segment

_SAME_TIME_SECONDS = 0.25
_MIN_REPEATED_FRACTION = 0.7  # of a segment's words
_RECENT_SEGMENTS = 16


def without_crosstalk(segments: Iterable[Segment]) -> list[Segment]:
    """In the order of time. Of two segments with the same words at the same times, the more confident one stays."""
    kept: list[Segment] = []
    for segment in sorted(segments, key=lambda each: each.start):
        overlapping = [other for other in kept[-_RECENT_SEGMENTS:] if other.end > segment.start]
        copies = [other for other in overlapping if _repeats(other, segment)]
        originals = [other for other in overlapping if _repeats(segment, other)]
        if any(other not in copies or _confidence(other) >= _confidence(segment) for other in originals):
            continue
        for copy in copies:
            kept.remove(copy)
        kept.append(segment)
    return kept


def _repeats(segment: Segment, other: Segment) -> bool:
    repeated = [
        any(word.text == theirs.text and abs(word.start - theirs.start) <= _SAME_TIME_SECONDS for theirs in other.words)
        for word in segment.words
    ]
    return fmean(repeated) >= _MIN_REPEATED_FRACTION


def _confidence(segment: Segment) -> float:
    return fmean(word.confidence for word in segment.words)
