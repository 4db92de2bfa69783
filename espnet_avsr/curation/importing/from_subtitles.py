"""A clip for each cue. Its times are trusted, so no recogniser is needed."""

from collections.abc import Sequence

from espnet_avsr.curation.importing.clips import Omission, PlannedClip, overlap_too_much
from espnet_avsr.curation.subtitles import Cue
from espnet_avsr.media.source import MAX_UTTERANCE_SECONDS
from espnet_avsr.text.normalize import normalize

_MAX_OVERHANG_SECONDS = 0.5  # of a last cue, past the end of the recording


def clips_from_cues(cues: Sequence[Cue], seconds: float, one_speaker: bool) -> tuple[list[PlannedClip], list[Omission]]:
    """`seconds` is the recording's length. With `one_speaker`, the user has said that the labels do not matter."""
    overlapping = _overlapping([cue for cue in cues if normalize(cue.text)])
    clips = []
    omissions = []
    for cue in cues:
        clip = PlannedClip(*_span(cue), cue.text, cue.speaker, cue.machine_made)
        if not normalize(cue.text):
            reason = "the cue has no words"
        elif clip.end <= clip.start:
            reason = "the cue ends before it starts"
        elif clip.end > seconds + _MAX_OVERHANG_SECONDS or clip.start >= seconds:
            reason = "the cue runs past the end of the recording"
        elif clip.end - clip.start > MAX_UTTERANCE_SECONDS:
            reason = f"the cue lasts over {MAX_UTTERANCE_SECONDS} s"
        elif cue in overlapping:
            reason = "the cue overlaps another, so its words are not all that is heard"
        elif cue.several_speakers and not one_speaker:
            reason = "the cue has two speakers"
        else:
            clips.append(clip)
            continue
        omissions.append(Omission.of(clip, reason))
    return clips, omissions


def _overlapping(cues: Sequence[Cue]) -> set[Cue]:
    """`cues` are in order of their starts."""
    found = set()
    on_screen: list[Cue] = []
    for cue in cues:
        on_screen = [other for other in on_screen if other.end > cue.start]
        for other in on_screen:
            if overlap_too_much(_span(cue), _span(other)):
                found.add(cue)
            if overlap_too_much(_span(other), _span(cue)):
                found.add(other)
        on_screen.append(cue)
    return found


def _span(cue: Cue) -> tuple[float, float]:
    return cue.start / 1000, cue.end / 1000
