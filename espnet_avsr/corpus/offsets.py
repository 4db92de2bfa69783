"""Measuring and correcting the offset between sound and lips in stored clips."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.clip_names import sibling
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.face.sync import PIXELS, Changes, Offset, SyncModel, shifted
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.media.clip import load
from espnet_avsr.media.sound import load_sound, save_sound
from espnet_avsr.media.source import Source
from espnet_avsr.runtime.parallel import parallel_map

_SAMPLE = 1000  # clips to fit on; more gain nothing


def fit_sync(stored: Sequence[Utterance], jobs: int) -> SyncModel:
    sample = [u.source for u in sorted(stored, key=lambda u: digest(u.id))[:_SAMPLE]]
    found = parallel_map(_changes, sample, jobs, "learning how lips and sound go together", chunk=100)
    return SyncModel([changes for changes in found if isinstance(changes, Changes)])


def measure_offsets(stored: Sequence[Utterance], model: Callable[[], SyncModel], jobs: int) -> dict[str, Offset]:
    """A clip is measured once and its offset kept beside it, so dev and test stay as they are when a corpus grows."""
    files = {u.id: _offset_file(u.source) for u in stored if u.source.sound and u.source.picture}
    if new := [u for u in stored if u.id in files and not files[u.id].exists()]:
        measured = parallel_map(partial(_offset, model()), [u.source for u in new], jobs, "offsets", chunk=100)
        for utterance, offset in zip(new, measured, strict=True):
            if isinstance(offset, UserError):
                raise offset
            write_lines(files[utterance.id], [json.dumps(asdict(offset))])
    return {u.id: Offset(**json.loads(read_text(files[u.id]))) if u.id in files else Offset() for u in stored}


def corrected(stored: Utterance, offset: Offset) -> Utterance:
    """The utterance with its sound moved into step, if the offset is sure and past the tolerance."""
    if not (offset.is_fault and (sound := stored.source.sound)):
        return stored
    if not (file := sibling(sound, offset.milliseconds, ".flac")).exists():
        save_sound(file, shifted(load_sound(sound), offset.milliseconds))
    return replace(stored, source=replace(stored.source, sound=str(file)))


def offset_lines(offsets: dict[str, Offset]) -> list[str]:
    rows = [f"{key}\t{offset.milliseconds}\t{offset.confidence:.3f}" for key, offset in sorted(offsets.items())]
    return ["id\toffset_ms\tconfidence", *rows]


def _offset_file(source: Source) -> Path:
    return sibling(source.sound or "", Path(source.picture or "").name, ".json")


def _changes(source: Source) -> Changes | None:
    return Changes.of(load(source, True, PIXELS))


def _offset(model: SyncModel, source: Source) -> Offset:
    return model.offset(changes) if (changes := _changes(source)) else Offset()
