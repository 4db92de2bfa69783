"""Choosing a folder for each speaker of a recording, so that one person has one folder in the whole corpus.

A person with two folders could be in both train and test. A name is one person in every recording. "Speaker 1" or
"Host" is not, so such a speaker is looked for by voice. Voices are taken from the clips each time, and never stored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from espnet_avsr.corpus.entry import as_id
from espnet_avsr.corpus.sets import set_kind
from espnet_avsr.corpus.walk import corpus_files
from espnet_avsr.curation.importing.clips import PlannedClip
from espnet_avsr.curation.spoken_text import is_anonymous
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE, SOUND_SUFFIXES, VIDEO_SUFFIXES, Span
from espnet_avsr.transcribe.voices import SAME_VOICE, embed_voice

# Two people in one unnamed folder do no harm to a split, but a name should not be given to the wrong person.
_SURELY_SAME_VOICE = SAME_VOICE + 0.05
_SIMILAR_VOICE = SAME_VOICE - 0.05  # worth a note
_SAMPLE_CLIPS = 10
_SAMPLE_SECONDS = 6.0  # of each clip
_MAX_NAME_CHARACTERS = 60
_HASH_CHARACTERS = 6
_UNNAMED_FOLDER = re.compile(rf".+_[0-9a-f]{{{_HASH_CHARACTERS}}}")


@dataclass(frozen=True)
class _Sample:
    """Some of one speaker's speech."""

    spans: tuple[tuple[str, Span], ...]

    @classmethod
    def spread_over(cls, spans: Sequence[tuple[str, Span]]) -> "_Sample":
        return cls(tuple(spans[:: -(-len(spans) // _SAMPLE_CLIPS)]))

    @cached_property
    def voice(self) -> np.ndarray | None:
        sounds = []
        for file, span in self.spans:
            try:
                sounds.append(read_sound(file, span))
            except UserError:  # `corpus check` reports damaged clips, and the others will do here
                continue
        samples = np.concatenate([np.zeros(0, np.float32), *sounds])
        return embed_voice(samples) if len(samples) > SAMPLE_RATE // 2 else None

    def similarity(self, other: "_Sample") -> float:
        return 0.0 if self.voice is None or other.voice is None else float(self.voice @ other.voice)


class SpeakerFolders:
    def __init__(self, corpus: Path) -> None:
        self._samples = defaultdict[str, list[_Sample]](list)
        for folder, spans in _sounds_by_folder(corpus).items():
            self._samples[folder].append(_Sample.spread_over(spans))
        self._by_name = {_key(Path(folder).name): folder for folder in self._samples}

    def placed(
        self, recording: Path, content: str, clips: Sequence[PlannedClip]
    ) -> tuple[list[PlannedClip], list[str]]:
        """The clips with a folder in place of each label, and notes of what voices decided.

        `content` is a hash of the recording.
        """
        spans = defaultdict(list)
        labels: dict[str, str] = {}
        for clip in clips:
            key = _key(str(clip.speaker))
            labels.setdefault(key, str(clip.speaker))
            spans[key].append((str(recording), Span(clip.start, min(clip.end, clip.start + _SAMPLE_SECONDS))))
        samples = {key: _Sample.spread_over(own) for key, own in spans.items()}
        folders = {}
        notes = []
        for key, label in labels.items():
            folders[key], note = self._choose(label, samples[key], content)
            notes += [note] if note else []
        # Only now, since the speakers of one recording have been told apart already.
        for key, folder in folders.items():
            self._samples[folder].append(samples[key])
        return [replace(clip, speaker=folders[_key(str(clip.speaker))]) for clip in clips], notes

    def _choose(self, label: str, sample: _Sample, content: str) -> tuple[str, str | None]:
        name = as_id(label).strip("._")[:_MAX_NAME_CHARACTERS]
        if set_kind(name):  # the recipe would take the folder for a set
            name = "speaker"
        unnamed = [folder for folder in self._samples if _UNNAMED_FOLDER.fullmatch(folder)]
        if not is_anonymous(name):
            if _key(label) in self._by_name:
                return self._by_name[_key(label)], None
            nearest, similarity = self._nearest(sample, unnamed)
            if similarity < _SURELY_SAME_VOICE:
                return self._by_name.setdefault(_key(label), name), None
            self._by_name[_key(label)] = nearest
            return nearest, f"{label} has the voice of {nearest}, and joins that folder: you can rename it"
        nearest, similarity = self._nearest(sample, self._samples)
        if similarity >= (SAME_VOICE if nearest in unnamed else _SURELY_SAME_VOICE):
            return nearest, f"{label} has the voice of {nearest}, and joins that folder"
        folder = f"{name or 'speaker'}_{digest(content, label)[:_HASH_CHARACTERS]}"
        if similarity >= _SIMILAR_VOICE:
            return folder, f"{folder} sounds rather like {nearest}: if they are one person, merge their folders"
        return folder, None

    def _nearest(self, sample: _Sample, folders: Iterable[str]) -> tuple[str, float]:
        scores = ((folder, sample.similarity(other)) for folder in folders for other in self._samples[folder])
        return max(scores, key=lambda score: score[1], default=("", 0.0))


def _sounds_by_folder(corpus: Path) -> dict[str, list[tuple[str, Span]]]:
    """One file for each clip. In a corpus with its own split, a speaker's folder lies inside a set's."""
    files = defaultdict[str, dict[str, str]](dict)
    for folders, stem, suffix, path in corpus_files(corpus) if corpus.is_dir() else ():
        if folders and suffix in (*SOUND_SUFFIXES, *VIDEO_SUFFIXES):
            depth = 2 if set_kind(folders[0]) else 1
            files["/".join(folders[:depth])][stem] = path
    return {folder: [(path, Span(0, _SAMPLE_SECONDS)) for path in own.values()] for folder, own in files.items()}


def _key(name: str) -> str:
    """What "Айгүл Серік", "АЙГҮЛ СЕРІК" and the folder "айгүл_серік" have in common."""
    return re.sub(r"_+", "_", as_id(name).strip("._")).casefold()
