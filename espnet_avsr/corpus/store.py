"""Storing utterances' sound and lip crops: a file for each, named after the content and settings that it comes from."""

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
from espnet_avsr.media.revision import reader_version
from espnet_avsr.media.source import CROP_SCALE, Source, file_behind, is_kaldi_specifier
from espnet_avsr.runtime.parallel import Workers, parallel_map
from espnet_avsr.text.normalize import normalize


def store_clips(
    utterances: Sequence[Utterance], folder: Path, size: int, lang: str, workers: Workers, scale: float = CROP_SCALE
) -> tuple[list[Utterance], LeftOut, dict[str, str]]:
    """The utterances as stored, those left out, and a note on each that lacks part of its sound or picture.

    A lip crop is `size` pixels wide, and shows `scale` times the distance between the eyes.
    """
    has_video = any(utterance.source.picture for utterance in utterances)
    if has_video:
        model_path()  # fail once here, and not once for every clip
    stored, left_out, notes = [], {}, {}
    store = partial(_store, folder=folder, size=size, scale=scale)
    results = parallel_map(store, utterances, workers, "sound and lip crops", chunk=4)
    for utterance, result in zip(utterances, results, strict=True):
        if isinstance(result, UserError):
            left_out[utterance.id] = result
            continue
        text = normalize(utterance.text, lang)
        stored.append(replace(utterance, text=text, source=result.source, seconds=result.seconds))
        if own_notes := [*_what_is_missing(utterance, result, has_video), *result.notes]:
            notes[utterance.id] = "; ".join(own_notes)
    return stored, left_out, notes


def check_length(source: Source) -> None:
    """Refuse an utterance that is over the limit, before it is decoded."""
    for value in {source.sound, source.picture}:
        if value and not is_kaldi_specifier(value):
            end = source.span.end or probe(Path(value)).seconds
            check_utterance_length(Path(value), end - source.span.start)


def _what_is_missing(utterance: Utterance, result: Extracted, corpus_has_video: bool) -> list[str]:
    if not result.source.sound:
        return ["no sound"]
    if corpus_has_video and not result.source.picture:
        return ["no face" if utterance.source.picture else "no video"]
    return [f"no face in {result.frames_without_face} frames"] if result.frames_without_face else []


def _store(utterance: Utterance, folder: Path, size: int, scale: float) -> Extracted:
    source = utterance.source
    sound_content = _content(source.sound)
    picture_content = _content(source.picture)
    crop_settings = (size,) if scale == CROP_SCALE else (size, scale)
    sound_key = (reader_version(source.sound, "audio", source.span), sound_content, astuple(source.span))
    lips_key = (reader_version(source.picture, "video", source.span), picture_content, astuple(source.span))
    sound = clip_file(folder, utterance.speaker, utterance.id, sound_key, ".flac")
    lips = clip_file(folder, utterance.speaker, utterance.id, (*lips_key, *crop_settings), ".mp4")
    if not (sound.exists() or lips.exists()):
        check_length(source)
    try:
        result = extract(source, sound, lips, size, scale)
    except DamagedFile:  # it has been removed
        result = extract(source, sound, lips, size, scale)
    if not (result.source.sound or result.source.picture):
        where = f" after {source.span.start:g} s" if source.span.start else ""
        raise UserError(f"{shown(Path(source.picture or source.sound or ''))} has no sound and no face{where}")
    return result


def _content(value: str | None) -> object:
    """What a value of wav.scp or video.scp stands for. A command is known by its words and the files that it names."""
    if value is None:
        return None
    if is_kaldi_specifier(value):
        return value, [file_state(file_behind(word.strip("'\""))) for word in value.split()]
    try:  # remembered, because a video gives both streams, and a long recording many segments
        return remembered_digest(Path(value))
    except OSError as error:
        raise UserError(f"cannot read {shown(Path(value))}: {error.strerror}") from None
