"""Every problem of a corpus at once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from espnet_avsr.corpus.select import unfit_for_training
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.curation.contents import Contents
from espnet_avsr.face.landmarks import model_path
from espnet_avsr.face.tracking import track_faces
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.fingerprint import Fingerprint, twins
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE, Source
from espnet_avsr.runtime.parallel import parallel_map

_LENGTHS_APART = 0.3  # seconds
_LEAST_FACE = 0.5  # of the frames
_CYRILLIC = "а-яәғқңөұүһі"
_FOREIGN = {"kk": f"[^{_CYRILLIC} ]", "ru": f"[^{_CYRILLIC} ]", "en": "[^a-z' ]"}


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
    face: np.ndarray


def find_problems(contents: Contents, jobs: int) -> list[Problem]:
    problems = [Problem(error.kind, key, str(error)) for key, error in contents.left_out.items()]
    utterances, prints = {u.id: u for u in contents.utterances}, {}
    if filmed := any(u.source.picture for u in contents.utterances):
        model_path()  # without it every clip would fail, each for itself
    results = parallel_map(_decode, [u.source for u in contents.utterances], jobs, "decoding", chunk=4)
    for utterance, decoded in zip(contents.utterances, results, strict=True):
        if isinstance(decoded, UserError):
            problems.append(Problem(decoded.kind, utterance.id, str(decoded)))
            continue
        for kind, message in _own_problems(utterance, decoded, filmed, contents.lang):
            problems.append(Problem(kind, utterance.id, f"{_file(utterance)} {message}"))
        if decoded.fingerprint:
            prints[utterance.id] = decoded.fingerprint
    for first, second in map(sorted, twins(prints)):
        sets = [contents.sets.get(key) for key in (first, second)]
        kind, where = ("duplicate", "") if sets[0] == sets[1] else ("recording_in_two_sets", f", in {sets[0]}")
        message = f"{_file(utterances[second])} is the same recording as {_file(utterances[first])}{where}"
        problems.append(Problem(kind, second, f"{message}: remove one of them"))
    return sorted([*problems, *_shared_speakers(contents)], key=lambda problem: problem.utterance)


def _decode(source: Source) -> _Decoded:
    sound = read_sound(source.sound, source.span) if source.sound else np.zeros(0)
    faces = track_faces(read_pictures(Path(source.picture), source.span)) if source.picture else ()
    face = np.array([bool(poses) for _, poses in faces], bool)
    return _Decoded(len(sound) / SAMPLE_RATE, Fingerprint.of(sound) if sound.any() else None, face)


def _own_problems(utterance: Utterance, decoded: _Decoded, filmed: bool, lang: str) -> Iterator[tuple[str, str]]:
    sound, picture = decoded.sound_seconds, len(decoded.face) / FRAME_RATE
    if not utterance.text:
        yield "empty", "has a transcript with no words: type what is said, or remove the clip"
    if not decoded.fingerprint:
        yield "no_sound", "has no sound: add a .wav of the same name, or remove the clip"
    if filmed and not picture:
        yield "no_face", "has no picture: add its video, or remove the clip"
    if picture and decoded.face.mean() < _LEAST_FACE:
        yield "no_face", f"has a face in {decoded.face.sum()} of {len(decoded.face)} frames: trim or remove the clip"
    if sound and picture and abs(sound - picture) > _LENGTHS_APART:
        yield (
            "lengths_disagree",
            f"has {sound:.1f} s of sound and {picture:.1f} s of picture: cut both to the same span",
        )
    if utterance.text:
        for reason in unfit_for_training([replace(utterance, seconds=sound or picture)], 0, np.inf).values():
            yield "text_too_long", f"is too short, since {reason}: check that the transcript is this clip's"
    if foreign := [word for word in utterance.text.split() if re.search(_FOREIGN[lang], word)]:
        yield "foreign_script", f"has '{' '.join(foreign[:5])}' in its transcript: spell it in the {lang} alphabet"


def _shared_speakers(contents: Contents) -> Iterator[Problem]:
    places: dict[str, dict[str, Utterance]] = defaultdict(dict)
    for utterance in contents.utterances:
        if subset := contents.sets.get(utterance.id):
            places[utterance.speaker].setdefault(subset, utterance)
    for speaker, found in places.items():
        if len(found) > 1:
            where = " and ".join(f"{subset} ({_file(utterance)})" for subset, utterance in found.items())
            message = f"speaker {speaker} is in {where}: move all their clips to one set"
            yield Problem("speaker_in_two_sets", next(iter(found.values())).id, message)


def _file(utterance: Utterance) -> str:
    return shown(Path(utterance.source.picture or utterance.source.sound or ""))
