"""Who speaks each phrase of one recording, and where their face is."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.transcribe.speakers import Turn

_MAX_OTHER_VOICE_MS = 600  # the borders of turns are about this exact
_MAX_OTHER_VOICE_SHARE = 0.35
_MIN_LABEL_SHARE = 0.8  # of a voice's labelled speech, for its unlabelled speech to get that label too
_REACH_SECONDS = 1.0  # to the nearest turn, from a phrase in which the VAD found no speech


class Turns:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self._turns = turns
        self._latest_ends = list(accumulate((turn.end for turn in turns), max))

    def with_speakers(self, phrases: Sequence[PlannedClip]) -> tuple[list[PlannedClip], list[Omission]]:
        """A label in the text is trusted. Other phrases get their voice's label, if they have just one voice."""
        labels = self._labels_of_voices(phrases)
        placed = []
        omissions = []
        for phrase in phrases:
            voices = self._voices(phrase).most_common()
            others = sum(milliseconds for _, milliseconds in voices[1:])
            if phrase.speaker:
                placed.append(phrase)
            elif not voices:
                omissions.append(Omission.of(phrase, "no voice was found here, so its speaker is not known"))
            elif others > min(_MAX_OTHER_VOICE_MS, _MAX_OTHER_VOICE_SHARE * (others + voices[0][1])):
                omissions.append(Omission.of(phrase, "it has more than one speaker"))
            else:
                placed.append(replace(phrase, speaker=labels[voices[0][0]]))
        return placed, omissions

    def with_face(self, clip: PlannedClip) -> PlannedClip:
        voices = self._voices(clip)
        own = [turn for turn in self._near(clip) if turn.speaker == voices.most_common(1)[0][0]]
        return replace(clip, faces=tuple(box for turn in own for box in turn.faces))

    def _labels_of_voices(self, phrases: Sequence[PlannedClip]) -> dict[str, str]:
        milliseconds = defaultdict[str, Counter[str]](Counter)
        for phrase in phrases:
            if phrase.speaker:
                for voice, shared in self._voices(phrase).items():
                    milliseconds[voice][phrase.speaker] += shared
        labels = {}
        for number, voice in enumerate(dict.fromkeys(turn.speaker for turn in self._turns), 1):
            counts = milliseconds[voice]
            agreed = (label for label, own in counts.items() if own >= _MIN_LABEL_SHARE * counts.total())
            labels[voice] = next(agreed, f"voice {number}")
        return labels

    def _voices(self, clip: PlannedClip) -> Counter[str]:
        """The milliseconds of each voice in the clip."""
        milliseconds = Counter[str]()
        for turn in self._near(clip):
            milliseconds[turn.speaker] += max(round(1000 * _shared_seconds(turn, clip)), 1)
        return milliseconds

    def _near(self, clip: PlannedClip) -> list[Turn]:
        """The turns that overlap the clip, or else the nearest one within reach."""
        first = bisect_left(self._latest_ends, clip.start - _REACH_SECONDS)
        last = bisect_left(self._turns, clip.end + _REACH_SECONDS, key=lambda turn: turn.start)
        near = sorted(self._turns[first:last], key=lambda turn: -_shared_seconds(turn, clip))
        overlapping = [turn for turn in near if _shared_seconds(turn, clip) > 0]
        return sorted(overlapping or near[:1], key=lambda turn: turn.start)


def _shared_seconds(turn: Turn, clip: PlannedClip) -> float:
    """Negative if there is a gap between them."""
    return min(turn.end, clip.end) - max(turn.start, clip.start)
