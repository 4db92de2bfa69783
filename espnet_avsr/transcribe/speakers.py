"""Who speaks when: the turns of a recording, and the speaker of each word."""

import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from espnet_avsr.face.tracking import Face
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import FRAME_RATE, SAMPLES_PER_FRAME, FaceBox
from espnet_avsr.search.interface import ModelInfo, Word
from espnet_avsr.transcribe.clustering import Stretch, cluster_speakers
from espnet_avsr.transcribe.pauses import CONFIDENCE_IF_SHORT, VOICE_FLOOR, Run, bridged, runs_of
from espnet_avsr.transcribe.recording import Excerpt, FaceRun, Recording, open_recording
from espnet_avsr.transcribe.transcript import Segment
from espnet_avsr.transcribe.voices import EMBEDDING_SIZE, WINDOW_SAMPLES, embed_windows, require_voice_encoder

type SpeakerCount = int | Literal["auto"]

MAX_SPEAKERS = 100
_WINDOW_FRAMES = WINDOW_SAMPLES // SAMPLES_PER_FRAME
_BOUNDARY_SEARCH_FRAMES = 7  # on each side of an even split, for the quietest moment
_LONGEST_GAP_IN_A_STRETCH_FRAMES = 3
_MIN_STRETCH_FRAMES = 3
_LONGEST_PAUSE_IN_A_TURN_FRAMES = 2 * FRAME_RATE
_STRETCHES_PER_BATCH = 64


@dataclass(frozen=True)
class Turn:
    """One speaker's speech, in seconds. `faces` has a box for each shot that shows them; a voice-over has none.

    `voice` is a unit vector like that of `embed_voice`, or zero if the voices were not told apart.
    """

    start: float
    end: float
    speaker: str
    faces: tuple[FaceBox, ...]
    voice: np.ndarray


def find_turns(path: str | os.PathLike[str], speakers: SpeakerCount = "auto") -> list[Turn]:
    """The turns of a recording, in the order of time. It needs no recogniser, and with one speaker no voice model."""
    count = checked_count(speakers)
    with open_recording(path, ModelInfo(), needs_faces=True) as recording:
        diarizer = Diarizer(recording, count)
        for excerpt in recording.excerpts():
            if excerpt.min_confidence < CONFIDENCE_IF_SHORT:
                diarizer.add(excerpt)
        return diarizer.turns()


def checked_count(speakers: SpeakerCount) -> int | None:
    """None for "auto". Refuses at once what could not be done after recognition."""
    is_count = isinstance(speakers, int) and not isinstance(speakers, bool) and 1 <= speakers <= MAX_SPEAKERS
    if speakers != "auto" and not is_count:
        raise UserError(f"speakers cannot be {speakers!r}: give auto, or their number from 1 to {MAX_SPEAKERS}")
    if speakers != 1:
        require_voice_encoder()
    return None if speakers == "auto" else speakers


class Diarizer:
    """`add` each excerpt that holds speech. Then, while the recording is open, ask for the turns or the segments."""

    def __init__(self, recording: Recording, count: int | None) -> None:
        self._recording = recording
        self._count = count
        self._stretches: list[Stretch] = []
        self._segments: list[tuple[Segment, int]] = []  # each with its channel

    def add(self, excerpt: Excerpt, segment: Segment | None = None) -> None:
        if segment:
            self._segments.append((segment, excerpt.channel))
        soundtrack = self._recording.soundtracks[excerpt.channel]
        first = round(excerpt.start * FRAME_RATE)
        last = first + round(excerpt.seconds * FRAME_RATE)
        voiced = bridged(runs_of(soundtrack.voice[first:last] > VOICE_FLOOR), _LONGEST_GAP_IN_A_STRETCH_FRAMES)
        runs = [(first + a, first + b) for a, b in voiced if b - a >= _MIN_STRETCH_FRAMES] or [(first, last)]
        face_changes = sorted({frame for face in excerpt.speaking_faces for frame in (face.start, face.stop)})
        for speech in runs:
            for part in _split_at(speech, face_changes):
                for start, stop in _windows(part, soundtrack.power):
                    middle = (start + stop) // 2
                    face = next((run for run in excerpt.speaking_faces if run.start <= middle < run.stop), None)
                    on_screen = tuple(run for run in excerpt.all_faces if run.start <= middle < run.stop)
                    no_voice = np.zeros(EMBEDDING_SIZE, np.float32)
                    self._stretches.append(Stretch(start, stop, excerpt.channel, face, no_voice, on_screen))

    def turns(self) -> list[Turn]:
        """A turn also ends at a long pause."""
        turns = []
        for labelled in self._by_channel().values():
            for speaker, own in groupby(_with_own_faces(labelled), key=lambda pair: pair[1]):
                turns += [_turn(run, speaker) for run in _between_long_pauses([stretch for stretch, _ in own])]
        return sorted(turns, key=lambda turn: turn.start)

    def labelled_segments(self) -> list[Segment]:
        """The segments that were added, with their speakers, and split where the speaker changes."""
        by_channel = self._by_channel()
        # A word belongs to the stretch that is nearest to its middle.
        borders = {
            channel: [(one.stop + other.start) / 2 / FRAME_RATE for (one, _), (other, _) in pairwise(labelled)]
            for channel, labelled in by_channel.items()
        }
        result = []
        for segment, channel in self._segments:
            nearest = [bisect(borders[channel], (word.start + word.end) / 2) for word in segment.words]
            spoken = zip(segment.words, (by_channel[channel][index][1] for index in nearest), strict=True)
            for speaker, own in groupby(spoken, key=lambda pair: pair[1]):
                result.append(_segment_of(segment, tuple(word for word, _ in own), speaker))
        return result

    def _by_channel(self) -> dict[int, list[tuple[Stretch, str]]]:
        stretches = sorted(self._with_voices(), key=lambda stretch: (stretch.start, stretch.channel))
        by_channel = defaultdict(list)
        for stretch, number in zip(stretches, cluster_speakers(stretches, self._count), strict=True):
            by_channel[stretch.channel].append((stretch, f"S{number + 1}"))
        return by_channel

    def _with_voices(self) -> Iterator[Stretch]:
        if self._count == 1:
            yield from self._stretches
            return
        by_length = sorted(self._stretches, key=lambda stretch: stretch.seconds)  # batches then need little padding
        for first in range(0, len(by_length), _STRETCHES_PER_BATCH):
            batch = by_length[first : first + _STRETCHES_PER_BATCH]
            sounds = [self._recording.soundtracks[each.channel].samples(each.start, each.stop) for each in batch]
            for stretch, sound, voice in zip(batch, sounds, embed_windows(sounds), strict=True):
                yield replace(stretch, voice=voice) if sound.any() else stretch


def _split_at(run: Run, frames: list[int]) -> list[Run]:
    start, stop = run
    inside = [frame for frame in frames if start + _MIN_STRETCH_FRAMES <= frame <= stop - _MIN_STRETCH_FRAMES]
    return list(pairwise([start, *inside, stop]))


def _windows(run: Run, power: np.ndarray) -> list[Run]:
    """Parts of about the length that the voice encoder knows, which meet at quiet moments."""
    start, stop = run
    even = np.linspace(start, stop, max(1, round((stop - start) / _WINDOW_FRAMES)) + 1).astype(int).tolist()
    borders = []
    for frame in even[1:-1]:
        earliest = frame - _BOUNDARY_SEARCH_FRAMES
        nearby = power[earliest : frame + _BOUNDARY_SEARCH_FRAMES]
        borders.append(earliest + int(nearby.argmin()) if len(nearby) else frame)
    return list(pairwise([start, *borders, stop]))


def _with_own_faces(labelled: list[tuple[Stretch, str]]) -> list[tuple[Stretch, str]]:
    """A face belongs to the voice that it goes with most. Where it was chosen for another voice, that is undone."""
    seconds: defaultdict[Face, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for stretch, speaker in labelled:
        if stretch.face:
            seconds[stretch.face.face][speaker] += stretch.seconds
    owners = {face: max(by_speaker, key=by_speaker.__getitem__) for face, by_speaker in seconds.items()}
    corrected = []
    for stretch, speaker in labelled:
        face = stretch.face
        if face and owners[face.face] != speaker:
            face = next((run for run in stretch.faces_on_screen if owners.get(run.face) == speaker), None)
        corrected.append((replace(stretch, face=face), speaker))
    return corrected


def _between_long_pauses(stretches: list[Stretch]) -> list[list[Stretch]]:
    runs = [stretches[:1]]
    for previous, stretch in pairwise(stretches):
        if stretch.start - previous.stop > _LONGEST_PAUSE_IN_A_TURN_FRAMES:
            runs.append([])
        runs[-1].append(stretch)
    return runs


def _turn(stretches: list[Stretch], speaker: str) -> Turn:
    voice = np.sum([stretch.voice * stretch.seconds for stretch in stretches], axis=0)
    shots = groupby(stretches, key=lambda stretch: stretch.face.face if stretch.face else None)
    boxes = tuple(_face_box([each.face for each in shot if each.face]) for face, shot in shots if face)
    start, end = stretches[0].start / FRAME_RATE, stretches[-1].stop / FRAME_RATE
    return Turn(start, end, speaker, boxes, voice / (np.linalg.norm(voice) + 1e-9))


def _face_box(runs: list[FaceRun]) -> FaceBox:
    boxes = np.array([run.head_box for run in runs])
    sides = [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
    return FaceBox(runs[0].start / FRAME_RATE, runs[-1].stop / FRAME_RATE, *sides)


def _segment_of(segment: Segment, words: tuple[Word, ...], speaker: str) -> Segment:
    text = " ".join(word.text for word in words)
    return replace(segment, start=words[0].start, end=words[-1].end, text=text, words=words, speaker=speaker)
