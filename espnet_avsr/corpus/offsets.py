"""Measuring and correcting the offset between sound and lips."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.clip_names import sibling
from espnet_avsr.corpus.store import check_length
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.face.extract import read_clip
from espnet_avsr.face.landmarks import model_path
from espnet_avsr.face.sync import PIXELS, Changes, Offset, SyncModel, shifted
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.media.clip import load
from espnet_avsr.media.sound import load_sound, save_sound
from espnet_avsr.media.source import Source
from espnet_avsr.runtime.parallel import parallel_map

_CLIPS_TO_FIT_ON = 1000  # more gain nothing


def fit_sync(stored: Sequence[Utterance], jobs: int) -> SyncModel:
    sample = [u.source for u in _shuffled(stored)[:_CLIPS_TO_FIT_ON]]
    found = parallel_map(_stored_changes, sample, jobs, "learning how lips and sound go together", chunk=100)
    return SyncModel([changes for changes in found if isinstance(changes, Changes)])


def measure_offsets(stored: Sequence[Utterance], model: Callable[[], SyncModel], jobs: int) -> dict[str, Offset]:
    """A clip is measured once and its offset kept beside it, so dev and test stay as they are when a corpus grows."""
    files = {u.id: _offset_file(u.source) for u in stored if u.source.sound and u.source.picture}
    if new := [u for u in stored if u.id in files and not files[u.id].exists()]:
        measure = partial(_offset, model(), _stored_changes)
        measured = parallel_map(measure, [u.source for u in new], jobs, "offsets", chunk=100)
        for utterance, offset in zip(new, measured, strict=True):
            if isinstance(offset, UserError):
                raise offset
            write_lines(files[utterance.id], [json.dumps(asdict(offset))])
    return {u.id: Offset(**json.loads(read_text(files[u.id]))) if u.id in files else Offset() for u in stored}


def measure_recordings(utterances: Sequence[Utterance], jobs: int) -> tuple[dict[str, Offset], LeftOut]:
    """The offsets of a corpus's own files, and the files that cannot be read. No sound or crop is written to disk."""
    if any(utterance.source.picture for utterance in utterances):
        model_path()  # fail once here, and not once for every clip
    shuffled = _shuffled(utterances)
    sources = [utterance.source for utterance in shuffled]
    sample = list(parallel_map(_recorded_changes, sources[:_CLIPS_TO_FIT_ON], jobs, "sound and lip crops", chunk=4))
    model = SyncModel([changes for changes in sample if isinstance(changes, Changes)])
    results = [model.offset(each) if isinstance(each, Changes) else each or Offset() for each in sample]
    if rest := sources[_CLIPS_TO_FIT_ON:]:
        results += parallel_map(partial(_offset, model, _recorded_changes), rest, jobs, "offsets", chunk=20)
    by_id = {utterance.id: result for utterance, result in zip(shuffled, results, strict=True)}
    offsets = {key: result for key, result in by_id.items() if isinstance(result, Offset)}
    return offsets, {key: result for key, result in by_id.items() if isinstance(result, UserError)}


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


def _shuffled(utterances: Sequence[Utterance]) -> list[Utterance]:
    """In an order that looks random, and depends only on the ids."""
    return sorted(utterances, key=lambda utterance: digest(utterance.id))


def _offset_file(source: Source) -> Path:
    return sibling(source.sound or "", Path(source.picture or "").name, ".json")


def _stored_changes(source: Source) -> Changes | None:
    return Changes.of(load(source, True, PIXELS))


def _recorded_changes(source: Source) -> Changes | None:
    check_length(source)
    return Changes.of(read_clip(source, PIXELS))


def _offset(model: SyncModel, read: Callable[[Source], Changes | None], source: Source) -> Offset:
    changes = read(source)
    return model.offset(changes) if changes else Offset()
