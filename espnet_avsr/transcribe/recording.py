"""A recording of any length as a series of clips, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from espnet_avsr.face.lips import Mouths, crop_mouths, speakers_lips, with_movement
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.crop_file import save_crops
from espnet_avsr.media.picture import Picture
from espnet_avsr.media.soundtrack import Soundtrack
from espnet_avsr.media.source import FRAME_RATE, MAX_PIECE_SECONDS, Source
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.transcribe.pauses import Piece, cut

_AHEAD = 60 * FRAME_RATE  # frames tracked before each round of cutting
_MASKING, _SILENT = 10 ** (-15 / 10), 1e-10  # power, as a share of the recording's loud parts and as it is
_FAINT = 0.1  # a piece that peaks below this is turned up to it
_JOINS_IF_SEEN, _JOINS = 17, 50  # frames of pause; where lips are read, the next words may be another face's


@dataclass(frozen=True)
class Excerpt:
    start: float
    seconds: float
    clip: Clip
    doubted: bool

    @property
    def streams(self) -> tuple[str, ...]:
        return ("audio",) * (len(self.clip.sound) > 0) + ("video",) * (len(self.clip.lips) > 0)


class Recording:
    def __init__(self, sound: Soundtrack, pictures: Iterable[Picture | None], info: ModelInfo, scratch: Path) -> None:
        self._sound, self._info, self._scratch = sound, info, scratch
        self._frames = with_movement(crop_mouths(pictures, info.roi_size) if info.pixels else ())
        self._longest = max(math.ceil(min(info.longest, MAX_PIECE_SECONDS) * FRAME_RATE), FRAME_RATE)
        loud = np.percentile(sound.power, 95) if len(sound.power) else 0
        self._masked = (sound.power > loud * _MASKING) | (sound.power < _SILENT) | (not info.uses_audio)
        self._pictures, self.has_face = 0, False

    def excerpts(self) -> Iterator[Excerpt]:
        """Crops go through stage 3's stored form, so the model sees what it would see in stage 12."""
        mouths, lips, offset, ended = list[Mouths](), list[float](), 0, False
        while not ended:
            seen = list(islice(self._frames, _AHEAD))
            self._pictures += len(seen)
            unseen = min(_AHEAD, len(self._sound.power) - offset - len(mouths)) - len(seen)
            ended = len(seen) + max(unseen, 0) < _AHEAD
            for own, movements in chain(seen, repeat(({}, {}), unseen)):
                mouths.append(own)
                lips.append(max(movements.values(), default=0.0))
            self.has_face |= any(mouths)
            pieces = self._cut(np.array(lips), offset)
            if ended and not offset and pieces and len(mouths) <= 1.1 * self._longest:  # it is one utterance
                pieces = [Piece(0, len(mouths), all(piece.doubted for piece in pieces))]
            # What lies near the end may yet be cut otherwise.
            settled = len(mouths) if ended else len(mouths) - self._longest - _JOINS
            for piece in (piece for piece in pieces if piece.stop <= settled):
                yield self._excerpt(piece, offset, mouths)
            done = min([settled, *(piece.start for piece in pieces if piece.stop > settled)])
            del mouths[:done], lips[:done]
            offset += done

    def _cut(self, lips: np.ndarray, offset: int) -> list[Piece]:
        voice, masked = (values[offset : offset + len(lips)] for values in (self._sound.voice, self._masked))
        missing, joins = (0, len(lips) - len(voice)), _JOINS_IF_SEEN if self.has_face else _JOINS
        return cut(np.pad(voice, missing), lips, np.pad(masked, missing, constant_values=True), self._longest, joins)

    def _excerpt(self, piece: Piece, offset: int, mouths: list[Mouths]) -> Excerpt:
        info, lips = self._info, self._scratch / "lips.mp4"
        filmed = mouths[piece.start : min(piece.stop, max(0, self._pictures - offset))]
        seen = save_crops(lips, speakers_lips(filmed), info.roi_size).any()
        clip = load(Source(None, str(lips) if seen else None), False, info.pixels)
        samples = self._sound.samples(offset + piece.start, offset + piece.stop)
        if info.uses_audio and (peak := np.abs(samples).max(initial=0)):
            # Our models z-score their input. Those made elsewhere hear the level, and expect it as it was recorded.
            clip = replace(clip, sound=samples / peak * np.clip(peak, _FAINT, 1))
        start, seconds = (offset + piece.start) / FRAME_RATE, (piece.stop - piece.start) / FRAME_RATE
        return Excerpt(start, seconds, clip, piece.doubted)
