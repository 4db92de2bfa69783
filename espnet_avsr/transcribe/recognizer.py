"""The Python API."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.decode.recogniser import Recogniser
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import extract, load
from espnet_avsr.media.container import check_utterance_length, probe
from espnet_avsr.media.source import Source
from espnet_avsr.model.config import SHIPPED, load_config


@dataclass(frozen=True)
class Transcript:
    """`streams` are those that the words came from. `note` says why, if the model could have used another."""

    text: str
    streams: tuple[str, ...]
    note: str | None = None


class Recognizer:
    """Loaded once, for many files."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser

    @classmethod
    def load(cls, model: str | Path) -> "Recognizer":
        """`model` is an `exp/asr_<tag>` folder. It runs on a GPU if there is one."""
        from espnet_avsr.decode.hybrid import HybridRecogniser, SearchOptions

        options = SearchOptions.of(load_config(SHIPPED / "decode_avsr.yaml"))
        return cls(HybridRecogniser.load(Path(model), None, options, None))

    def transcribe(self, path: str | Path) -> Transcript:
        """The words of a sound or video file of up to two minutes. A file that cannot be used raises UserError."""
        path, recogniser = Path(path), self._recogniser
        check_utterance_length(path, probe(path).seconds)
        source = Source(str(path) if recogniser.hears else None, str(path) if recogniser.pixels else None)
        # Through stored files, as in stage 3, so that the model gets exactly what it would get in stage 12.
        with tempfile.TemporaryDirectory() as folder:
            stored = extract(source, Path(folder, "sound.flac"), Path(folder, "lips.mp4"), recogniser.roi_size)
            clip = load(stored.source, recogniser.hears, recogniser.pixels)
        heard, seen = len(clip.sound) > 0, len(clip.lips) > 0
        lacking = ["no sound"] * (recogniser.hears and not heard) + ["no face"] * bool(recogniser.pixels and not seen)
        if not (heard or seen):
            raise UserError(f"{shown(path)} has {' and '.join(lacking)}, so this model has nothing to recognise")
        note = f"{lacking[0]}; recognised from {'sound' if heard else 'the lips'} alone" if lacking else None
        return Transcript(recogniser.recognise([clip])[0].text, ("audio",) * heard + ("video",) * seen, note)
