"""Deciding which clips one recording gives, with the words from the best source that there is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.curation.importing.clips import Omission, PlannedClip, joined
from espnet_avsr.curation.importing.from_recogniser import MIN_CONFIDENCE, clips_from_recogniser
from espnet_avsr.curation.importing.from_subtitles import clips_from_cues
from espnet_avsr.curation.importing.from_text import clips_from_text
from espnet_avsr.curation.importing.phrases import find_phrases, in_time_order, speech_frames
from espnet_avsr.curation.importing.recordings import Recording
from espnet_avsr.curation.importing.turns import Turns
from espnet_avsr.curation.importing.untimed_text import read_untimed_text
from espnet_avsr.curation.subtitles import is_subtitle_file, read_cues
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.ownership import is_ours
from espnet_avsr.io.progress import meter
from espnet_avsr.media.container import probe
from espnet_avsr.text import LANGUAGES
from espnet_avsr.transcribe.speakers import find_turns

if TYPE_CHECKING:
    from espnet_avsr.transcribe.recognizer import Recognizer


@dataclass(frozen=True)
class RecognizerChoice:
    """How a worker process loads the recogniser, and a hash of all that decides its words."""

    load: Callable[[], "Recognizer"] = field(compare=False)
    digest: str


@dataclass(frozen=True)
class ImportOptions:
    """With no `speaker`, labels and voices choose the folders."""

    corpus: Path
    recognizer: RecognizerChoice
    lang: str | None = None
    speaker: str | None = None
    min_confidence: float = MIN_CONFIDENCE


def needs_recogniser(recording: Recording) -> bool:
    return recording.transcript is None or not is_subtitle_file(recording.transcript)


def plan_clips(recording: Recording, options: ImportOptions) -> tuple[list[PlannedClip], list[Omission]]:
    found = probe(recording.path)
    if recording.transcript and not needs_recogniser(recording):
        phrases, omissions = clips_from_cues(read_cues(recording.transcript), found.seconds, bool(options.speaker))
    else:
        phrases, omissions = _recognised_phrases(recording, options)
    if recording.transcript and is_ours(recording.transcript):  # `transcribe` wrote it, and nobody has corrected it
        phrases = [replace(phrase, machine_made=True) for phrase in phrases]
    if options.speaker:
        return joined([replace(phrase, speaker=options.speaker) for phrase in phrases]), omissions
    if not phrases or (all(phrase.speaker for phrase in phrases) and not found.has_picture):
        return joined(phrases), omissions
    turns = Turns(find_turns(recording.path, "auto"))
    phrases, unclear = turns.with_speakers(phrases)
    clips = [turns.with_face(clip) if found.has_picture else clip for clip in joined(phrases)]
    return clips, omissions + unclear


def _recognised_phrases(recording: Recording, options: ImportOptions) -> tuple[list[PlannedClip], list[Omission]]:
    lang = options.lang if options.lang in LANGUAGES else None
    text = read_untimed_text(recording.transcript, lang) if recording.transcript else None
    recognizer = loaded(options.recognizer)
    if isinstance(recognizer, UserError):
        raise recognizer
    with meter(recording.path.name, " s") as on_progress:
        transcript = recognizer.transcribe(recording.path, on_progress=on_progress)
    transcript = replace(transcript, segments=in_time_order(transcript.segments))
    phrases = find_phrases(transcript.segments, speech_frames(recording.path))
    if text:
        return clips_from_text(text, transcript.words, phrases, lang)
    return clips_from_recogniser(transcript.words, phrases, lang, options.min_confidence)


@lru_cache(1)
def loaded(choice: RecognizerChoice) -> "Recognizer | UserError":
    """Once in each process. A failure is kept too, so that a download is not tried again for every recording."""
    try:
        return choice.load()
    except UserError as error:
        return error
