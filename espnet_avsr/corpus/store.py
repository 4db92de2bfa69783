"""Storing utterances' sound and lip crops: a file for each, named after the content and settings it comes from."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from espnet_avsr.corpus.clip_names import clip_file
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.face.extract import Extracted, extract
from espnet_avsr.face.landmarks import model_path
from espnet_avsr.io.digest import file_state, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import DamagedFile, shown
from espnet_avsr.media.container import check_utterance_length, probe
from espnet_avsr.media.source import Source, file_behind, is_kaldi_specifier
from espnet_avsr.runtime.parallel import Workers, parallel_map
from espnet_avsr.text.normalize import normalize

# Raise it when the same file would give other samples or crops.
_VERSION = 1


def store_clips(
    utterances: Sequence[Utterance], folder: Path, size: int, lang: str, workers: Workers
) -> tuple[list[Utterance], LeftOut, dict[str, str]]:
    """The utterances as stored, those left out, and a note on each that lacks part of its sound or picture."""
    if filmed := any(utterance.source.picture for utterance in utterances):
        model_path()  # without it every clip would fail, each for itself
    stored, left_out, notes = [], {}, {}
    results = parallel_map(
        partial(_store, folder=folder, size=size), utterances, workers, "sound and lip crops", chunk=4
    )
    for utterance, result in zip(utterances, results, strict=True):
        if isinstance(result, UserError):
            left_out[utterance.id] = result
            continue
        text = normalize(utterance.text, lang)
        stored.append(replace(utterance, text=text, source=result.source, seconds=result.seconds))
        if not result.source.sound:
            notes[utterance.id] = "no sound"
        elif filmed and not result.source.picture:
            notes[utterance.id] = "no face" if utterance.source.picture else "no video"
        elif result.frames_without_face:
            notes[utterance.id] = f"no face in {result.frames_without_face} frames"
    return stored, left_out, notes


def _store(utterance: Utterance, folder: Path, size: int) -> Extracted:
    source, file = utterance.source, partial(clip_file, folder, utterance.speaker, utterance.id)
    sound = file((_VERSION, _content(source.sound), astuple(source.span)), ".flac")
    lips = file((_VERSION, _content(source.picture), astuple(source.span), size), ".mp4")
    if not (sound.exists() or lips.exists()):
        _check_length(source)
    try:
        result = extract(source, sound, lips, size)
    except DamagedFile:  # it has been removed
        result = extract(source, sound, lips, size)
    if not (result.source.sound or result.source.picture):
        where = f" after {source.span.start:g} s" if source.span.start else ""
        raise UserError(f"{shown(Path(source.picture or source.sound or ''))} has no sound and no face{where}")
    return result


def _check_length(source: Source) -> None:
    for value in {source.sound, source.picture}:
        if value and not is_kaldi_specifier(value):
            end = source.span.end or probe(Path(value)).seconds
            check_utterance_length(Path(value), end - source.span.start)


def _content(value: str | None) -> object:
    """What a value of wav.scp or video.scp stands for. A command is known by its words and the files it names."""
    if value is None:
        return None
    if is_kaldi_specifier(value):
        return value, [file_state(file_behind(word.strip("'\""))) for word in value.split()]
    try:  # a video gives both streams, and a long recording many segments
        return remembered_digest(Path(value))
    except OSError as error:
        raise UserError(f"cannot read {shown(Path(value))}: {error.strerror}") from None
