"""Telling that utterances are the same recording, whatever their names, and even after they were coded again."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from espnet_avsr.corpus.clip_names import original, speed_of
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.fingerprint import MAX_LENGTH_DIFFERENCE_SECONDS, MIN_CORRELATION, Fingerprint
from espnet_avsr.media.sound import load_sound, read_sound
from espnet_avsr.media.source import Span
from espnet_avsr.runtime.parallel import Workers, map_or_raise, parallel_map

type Print = Fingerprint | str  # of the sound; for a clip with no sound, a hash of its lip crops

_SIGNATURE_BITS = 256
_MAX_DIFFERENT_BITS = 26  # the mean for two fingerprints whose correlation is MIN_CORRELATION
_TEXT_HEX_DIGITS = 6
_CHUNK = 500


def stored_prints(stored: Sequence[Utterance], workers: Workers, variants: bool = False) -> dict[str, list[Print]]:
    """By original id: of an utterance's copies at several speeds, one is read.

    Each has one print, or with `variants` all that a copy of it may have. Ask for them on one side of a comparison.
    """
    nearest_last = sorted(stored, key=lambda u: -abs(speed_of(u.id) - 1))
    chosen = {original(u.id): u for u in nearest_last}
    prints = map_or_raise(
        partial(_stored_prints, variants), [*chosen.values()], workers, "comparing recordings", _CHUNK
    )
    return dict(zip(chosen, prints, strict=True))


def source_prints(utterances: Sequence[Utterance], workers: Workers) -> dict[str, list[Print]]:
    """With variants, for utterances that have not been stored. Those with no sound that can be read get none."""
    prints = parallel_map(_source_prints, utterances, workers, "comparing recordings", _CHUNK)
    return {u.id: result for u, result in zip(utterances, prints, strict=True) if not isinstance(result, UserError)}


def matches(prints: Mapping[str, list[Print]], others: Mapping[str, list[Print]]) -> dict[str, str]:
    """For each key of `prints` whose recording is among `others`, its key there."""
    by_hash = {each: key for key in others for each in others[key] if isinstance(each, str)}
    found = {key: by_hash[each] for key in prints for each in prints[key] if isinstance(each, str) and each in by_hash}
    other_keys, other_seconds, other_vectors = _by_length(others)
    keys, seconds, vectors = _by_length(prints)
    for first in range(0, len(keys), _CHUNK):  # only recordings of about the same length are compared
        block = slice(first, first + _CHUNK)
        start = np.searchsorted(other_seconds, seconds[block][0] - MAX_LENGTH_DIFFERENCE_SECONDS)
        stop = np.searchsorted(other_seconds, seconds[block][-1] + MAX_LENGTH_DIFFERENCE_SECONDS)
        if start == stop:
            continue
        for row, column in np.argwhere(vectors[block] @ other_vectors[start:stop].T >= MIN_CORRELATION):
            if abs(seconds[first + row] - other_seconds[start + column]) <= MAX_LENGTH_DIFFERENCE_SECONDS:
                found.setdefault(keys[first + row], other_keys[start + column])
    return found


def overlapping(utterances: Iterable[Utterance], others: Iterable[Utterance]) -> dict[str, str]:
    """For each utterance that shares a file with one of `others`, and most of the shorter one's time, that one's id."""
    others_by_file = defaultdict(list)
    for other in others:
        for file in {other.source.sound, other.source.picture} - {None}:
            others_by_file[file].append(other)
    return {
        utterance.id: other.id
        for utterance in utterances
        for file in (utterance.source.sound, utterance.source.picture)
        for other in others_by_file.get(file, ())
        if _mostly_overlap(utterance.source.span, other.source.span)
    }


def signature(text: str, recording: Print) -> str:
    """A line that identifies an utterance and can be published: neither its words nor its voice can be got from it.

    It is a short hash of the words, and the side of each of 256 fixed random planes on which the fingerprint lies.
    Like fingerprints differ in few of these bits (Charikar, 2002). Models store such lines, so they must not change.
    """
    if isinstance(recording, str):
        bits = hashlib.shake_128(recording.encode()).digest(_SIGNATURE_BITS // 8)
    else:
        bits = np.packbits(_planes(len(recording.vector)) @ recording.vector > 0).tobytes()
    return f"{digest(text)[:_TEXT_HEX_DIGITS]} {bits.hex()}"


class Signatures:
    """Finds an utterance that has the very same sound, or the same words and nearly the same sound."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._sounds = set()
        self._sounds_by_text = defaultdict(list)
        for line in lines:
            text, bits = self._parse(line)
            self._sounds.add(bits)
            self._sounds_by_text[text].append(bits)

    def __contains__(self, line: str) -> bool:
        text, bits = self._parse(line)
        differences = ((bits ^ other).bit_count() for other in self._sounds_by_text.get(text, ()))
        return bits in self._sounds or any(difference <= _MAX_DIFFERENT_BITS for difference in differences)

    @staticmethod
    def _parse(line: str) -> tuple[str, int]:
        text, bits = line.split()
        return text, int(bits, 16)


@cache
def _planes(size: int) -> np.ndarray:
    """(bits, size), each ±1. They come from a hash function, since NumPy's generators may change between versions."""
    random_bytes = hashlib.shake_128(b"planes").digest(_SIGNATURE_BITS * size // 8)
    return np.unpackbits(np.frombuffer(random_bytes, np.uint8)).reshape(_SIGNATURE_BITS, size) * 2.0 - 1


def _stored_prints(variants: bool, utterance: Utterance) -> list[Print]:
    if not (file := utterance.source.sound):
        return [content_digest(Path(utterance.source.picture or ""))]
    speed = speed_of(utterance.id)
    sound = load_sound(file) if speed == 1 else read_sound(file, Span(speed=1 / speed))
    return [*Fingerprint.variants(sound)] if variants else [Fingerprint.of(sound)]


def _source_prints(utterance: Utterance) -> list[Print]:
    source = utterance.source
    sound = read_sound(source.sound, source.span) if source.sound else np.zeros(0)
    return [*Fingerprint.variants(sound)] if sound.any() else []


def _by_length(prints: Mapping[str, list[Print]]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The key, the seconds and the vector of each fingerprint, shortest first."""
    pairs = [(key, each) for key in prints for each in prints[key] if isinstance(each, Fingerprint)]
    pairs.sort(key=lambda pair: pair[1].seconds)
    seconds = np.array([fingerprint.seconds for _, fingerprint in pairs])
    return [key for key, _ in pairs], seconds, np.array([fingerprint.vector for _, fingerprint in pairs])


def _mostly_overlap(first: Span, second: Span) -> bool:
    first_end, second_end = (span.end or np.inf for span in (first, second))
    shared = min(first_end, second_end) - max(first.start, second.start)
    return shared >= 0.5 * min(first_end - first.start, second_end - second.start)
