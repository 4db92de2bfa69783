"""Every problem of a corpus at once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from espnet_avsr.corpus.select import unfit_for_training
from espnet_avsr.corpus.sets import set_kind
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.curation.contents import Contents
from espnet_avsr.face.landmarks import model_path
from espnet_avsr.face.mouth_crops import is_mouth_crop, whole_frames
from espnet_avsr.face.tracking import track_faces
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.file import MediaFile, notes_of
from espnet_avsr.media.fingerprint import Fingerprint, twins
from espnet_avsr.media.kaldi import sound_file
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, ROI_SIZE, SAMPLE_RATE, Source
from espnet_avsr.runtime.parallel import parallel_map

_MAX_LENGTH_DIFFERENCE_SECONDS = 0.3  # between the sound and the picture
_MIN_SHARE_OF_FRAMES_WITH_A_FACE = 0.5
_CYRILLIC = "а-яәғқңөұүһі"
_FOREIGN_LETTER = {"kk": f"[^{_CYRILLIC} ]", "ru": f"[^{_CYRILLIC} ]", "en": "[^a-z' ]"}
_MAX_WORDS_SHOWN = 5


@dataclass(frozen=True)
class Problem:
    """`message` names the file, the cause and the fix."""

    kind: str
    utterance: str
    message: str


@dataclass(frozen=True)
class _Decoded:
    sound_seconds: float
    fingerprint: Fingerprint | None  # None for silence
    has_face: np.ndarray  # for each frame
    notes: tuple[str, ...]  # of what could not be decoded

    @property
    def picture_seconds(self) -> float:
        return len(self.has_face) / FRAME_RATE


def find_problems(contents: Contents, jobs: int) -> list[Problem]:
    problems = [Problem(error.kind, key, str(error)) for key, error in contents.left_out.items()]
    corpus_has_video = any(u.source.picture for u in contents.utterances)
    if corpus_has_video:
        model_path()  # fail once here, and not once for every clip
    fingerprints = {}
    results = parallel_map(_decode, [u.source for u in contents.utterances], jobs, "decoding", chunk=4)
    for utterance, decoded in zip(contents.utterances, results, strict=True):
        if isinstance(decoded, UserError):
            problems.append(Problem(decoded.kind, utterance.id, str(decoded)))
            continue
        own = [*_media_problems(decoded, corpus_has_video), *_text_problems(utterance, decoded, contents.lang)]
        problems += [Problem(kind, utterance.id, f"{_file(utterance)} {message}") for kind, message in own]
        if decoded.fingerprint:
            fingerprints[utterance.id] = decoded.fingerprint
    problems += _repeated_recordings(contents, fingerprints)
    problems += _shared_speakers(contents)
    return sorted(problems, key=lambda problem: problem.utterance)


def _decode(source: Source) -> _Decoded:
    audio = sound_file(source.sound) if source.sound else None
    video = MediaFile(source.picture) if source.picture else None
    sound = read_sound(audio, source.span) if audio else np.zeros(0)
    has_face = []
    if video:
        pictures = read_pictures(video, source.span)
        if is_mouth_crop(video):
            has_face = [crop is not None for crop in whole_frames(pictures, ROI_SIZE)]
        else:
            has_face = [bool(poses) for _, poses in track_faces(pictures)]
    fingerprint = Fingerprint.of(sound) if sound.any() else None
    return _Decoded(len(sound) / SAMPLE_RATE, fingerprint, np.array(has_face, bool), tuple(notes_of(audio, video)))


def _media_problems(decoded: _Decoded, corpus_has_video: bool) -> Iterator[tuple[str, str]]:
    if decoded.notes:
        notes = "; ".join(decoded.notes)
        yield "damaged", f"is damaged ({notes}): copy it again, or check that its words are all there"
    if not decoded.fingerprint:
        yield "no_sound", "has no sound: add a .wav of the same name, or remove the clip"
    if not decoded.picture_seconds:
        if corpus_has_video:
            yield "no_face", "has no picture: add its video, or remove the clip"
        return
    if decoded.has_face.mean() < _MIN_SHARE_OF_FRAMES_WITH_A_FACE:
        frames = f"{decoded.has_face.sum()} of {len(decoded.has_face)} frames"
        yield "no_face", f"has a face in {frames}: trim or remove the clip"
    if decoded.sound_seconds and abs(decoded.sound_seconds - decoded.picture_seconds) > _MAX_LENGTH_DIFFERENCE_SECONDS:
        lengths = f"{decoded.sound_seconds:.1f} s of sound and {decoded.picture_seconds:.1f} s of picture"
        yield "lengths_disagree", f"has {lengths}: cut both to the same span"


def _text_problems(utterance: Utterance, decoded: _Decoded, lang: str) -> Iterator[tuple[str, str]]:
    if not utterance.text:
        yield "empty", "has a transcript with no words: type what is said, or remove the clip"
        return
    measured = replace(utterance, seconds=decoded.sound_seconds or decoded.picture_seconds)
    for reason in unfit_for_training([measured], 0, np.inf).values():
        yield "text_too_long", f"is too short, since {reason}: check that the transcript is this clip's"
    if foreign := [word for word in utterance.text.split() if re.search(_FOREIGN_LETTER[lang], word)]:
        words = " ".join(foreign[:_MAX_WORDS_SHOWN])
        yield "foreign_script", f"has '{words}' in its transcript: spell it in the {lang} alphabet"


def _repeated_recordings(contents: Contents, fingerprints: Mapping[str, Fingerprint]) -> Iterator[Problem]:
    utterances = {u.id: u for u in contents.utterances}
    for first, second in map(sorted, twins(fingerprints)):
        message = f"{_file(utterances[second])} is the same recording as {_file(utterances[first])}"
        if contents.sets.get(first) == contents.sets.get(second):
            yield Problem("duplicate", second, f"{message}: remove one of them")
        else:
            where = f", in {contents.sets[first]}" if first in contents.sets else ""
            yield Problem("recording_in_two_sets", second, f"{message}{where}: remove one of them")


def _shared_speakers(contents: Contents) -> Iterator[Problem]:
    """Two test sets, such as a clean and a noisy one, may share their speakers."""
    examples: dict[str, dict[str, Utterance]] = defaultdict(dict)  # by speaker and set
    for utterance in contents.utterances:
        if subset := contents.sets.get(utterance.id):
            examples[utterance.speaker].setdefault(subset, utterance)
    for speaker, by_set in examples.items():
        if len({set_kind(subset) or subset for subset in by_set}) > 1:
            where = " and ".join(f"{subset} ({_file(utterance)})" for subset, utterance in by_set.items())
            message = f"speaker {speaker} is in {where}: move all their clips to one set"
            yield Problem("speaker_in_two_sets", next(iter(by_set.values())).id, message)


def _file(utterance: Utterance) -> str:
    return shown(Path(utterance.source.picture or utterance.source.sound or ""))
