"""Writing clips into a corpus, without replacing anything and without holding any speech twice."""

import re
import shutil
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from espnet_avsr.corpus.machine_made import MARK_SUFFIX, mark_machine_made
from espnet_avsr.corpus.walk import corpus_files
from espnet_avsr.curation.importing.clips import PlannedClip, overlap_too_much
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text
from espnet_avsr.io.ownership import is_ours, owned_file, remove_if_ours
from espnet_avsr.media.container import probe
from espnet_avsr.media.excerpt import write_excerpt
from espnet_avsr.media.source import MAX_UTTERANCE_SECONDS, SOUND_SUFFIXES, VIDEO_SUFFIXES, Source, Span

_CLIP_NAME = re.compile(r"(?P<recording>.+)_(?P<milliseconds>\d{8})")
_MEDIA_SUFFIXES = (*SOUND_SUFFIXES, *VIDEO_SUFFIXES)


@dataclass(frozen=True)
class ExistingClip:
    """The files in one folder that have a clip's name."""

    start: float
    media: list[Path]
    transcripts: list[Path]

    @property
    def files(self) -> list[Path]:
        return self.media + self.transcripts

    @cached_property
    def is_unfinished(self) -> bool:
        """Whether these are the remains of an import that was stopped. The transcript is written last."""
        return not (self.media and self.transcripts) and all(map(is_ours, self.files))

    @cached_property
    def end(self) -> float:
        try:
            return self.start + probe(self.media[0]).seconds if self.media else self.start
        except UserError:  # a file that cannot be played holds no speech
            return self.start

    def has_words_of(self, clip: PlannedClip) -> bool:
        try:
            return bool(self.media and self.transcripts) and read_text(self.transcripts[0]).strip() == clip.text
        except UserError:
            return False


def existing_clips(corpus: Path) -> dict[str, list[ExistingClip]]:
    """By the name of their recording, in order of time. They may have been moved to any folder of the corpus."""
    groups = defaultdict(list)
    for folders, stem, suffix, path in corpus_files(corpus) if corpus.is_dir() else ():
        if suffix in (*_MEDIA_SUFFIXES, ".txt") and (name := _CLIP_NAME.fullmatch(stem)):
            groups[name["recording"], int(name["milliseconds"]), folders].append(Path(path))
    clips = defaultdict(list)
    for (recording, milliseconds, _), paths in sorted(groups.items()):
        transcripts = [path for path in paths if path.suffix.lower() == ".txt"]
        media = [path for path in reversed(paths) if path not in transcripts]
        clips[recording].append(ExistingClip(milliseconds / 1000, media, transcripts))
    return dict(clips)


def in_the_way(clip: PlannedClip, existing: Sequence[ExistingClip]) -> ExistingClip | None:
    """The clip that has this one's name, or else one that holds some of its speech."""
    first = bisect_left(existing, clip.start - MAX_UTTERANCE_SECONDS, key=lambda other: other.start)
    last = bisect_left(existing, clip.end, key=lambda other: other.start)
    near = existing[first:last]
    for other in near:
        if milliseconds(other.start) == milliseconds(clip.start):
            return other
    span = (clip.start, clip.end)
    for other in near:
        other_span = (other.start, other.end)
        if overlap_too_much(span, other_span) or overlap_too_much(other_span, span):
            return other
    return None


def remove_unfinished(existing: Sequence[ExistingClip]) -> list[ExistingClip]:
    """Returns the other clips."""
    for clip in existing:
        if clip.is_unfinished:
            for file in clip.files:
                remove_if_ours(file)
    return [clip for clip in existing if not clip.is_unfinished]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


@dataclass(frozen=True)
class ClipJob:
    recording: Path
    recording_name: str
    clip: PlannedClip
    corpus: Path
    scratch: Path


def write_clip(job: ClipJob) -> list[str]:
    """Writes `<speaker>/<recording>_<start in ms>.{wav,mp4,txt}`. Returns notes of damage in the recording."""
    clip = job.clip
    name = f"{job.recording_name}_{milliseconds(clip.start):08}"
    folder = job.corpus / str(clip.speaker)
    scratch = job.scratch / str(milliseconds(clip.start))
    picture = None if clip.faces == () else str(job.recording)
    source = Source(str(job.recording), picture, Span(clip.start, clip.end))
    notes = write_excerpt(source, scratch, name, clip.faces or ())
    for file in sorted(scratch.iterdir()):
        with owned_file(folder / file.name) as partial:
            shutil.move(file, partial)
    scratch.rmdir()
    transcript = folder / f"{name}.txt"
    if clip.machine_made:
        mark_machine_made(transcript, clip.text)
    else:  # the mark of an earlier clip of this name, which the user has deleted
        transcript.with_suffix(MARK_SUFFIX).unlink(missing_ok=True)
    with owned_file(transcript) as partial:
        partial.write_text(f"{clip.text}\n", encoding="utf-8")
    return notes
