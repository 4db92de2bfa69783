"""A corpus as the `corpus` commands see it: a folder in one of the layouts, or Kaldi data dirs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from espnet_avsr.corpus.archives import unpack, with_unpacked_paths
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.layouts import corpus_language, list_corpus, require_media
from espnet_avsr.corpus.lost_letters import lost_letters_in_data_dir
from espnet_avsr.corpus.reader import Cleaner, read_corpus
from espnet_avsr.corpus.sets import UNLISTED
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.container import probe
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.text.normalize import normalize

KALDI = "kaldi"  # the layout of data dirs


@dataclass(frozen=True)
class Contents:
    utterances: list[Utterance]
    left_out: LeftOut
    sets: dict[str, str]  # of the utterances that the corpus itself puts in one
    speaker_names: dict[str, str]  # from each speaker's id to their name as the corpus spells it
    lang: str
    layout: str


@contextmanager
def open_corpus(root: Path, lang: str | None, jobs: int, clean: Cleaner | None = normalize) -> Iterator[Contents]:
    """Packed sound is unpacked for the length of the block. The language is Kazakh unless `lang` or the layout says."""
    if folders := [file.parent for file in (root / "utt2spk", *sorted(root.glob("*/utt2spk"))) if file.is_file()]:
        originals = [folder for folder in folders if not (folder / "utt2speed").exists()]
        yield _read_data_dirs(originals, lang or "kk", clean)
        return
    layout, entries = list_corpus(root)
    require_media(root, entries)
    lang = lang or corpus_language(root, layout) or ("en" if layout == "grid" else "kk")
    with tempfile.TemporaryDirectory() as scratch:
        entries = with_unpacked_paths([entry for entry in entries if entry.subset != UNLISTED], Path(scratch))
        unpack(entries)
        utterances, left_out = read_corpus(entries, lang, layout, jobs, clean)
        sets = {entry.id: entry.subset for entry in entries if entry.subset}
        names = {entry.speaker: entry.speaker_name for entry in entries}
        yield Contents(utterances, left_out, sets, names, lang, layout)


def _read_data_dirs(folders: list[Path], lang: str, clean: Cleaner | None) -> Contents:
    utterances = []
    left_out = {}
    sets: dict[str, str] = {}
    for folder in folders:
        listed = read_data_dir(folder, folder.parent.parent)
        lost_letters = lost_letters_in_data_dir(folder, listed, lang) if clean else {}
        for utterance in listed:
            key = f"{folder.name}/{utterance.id}" if utterance.id in sets else utterance.id
            sets[key] = folder.name
            if utterance.id in lost_letters:
                left_out[key] = lost_letters[utterance.id]
            else:
                text = (clean or normalize)(utterance.text, lang)
                utterances.append(replace(utterance, id=key, text=text, seconds=_seconds(utterance)))
    return Contents(utterances, left_out, sets, {u.speaker: u.speaker for u in utterances}, lang, KALDI)


def _seconds(utterance: Utterance) -> float | None:
    source = utterance.source
    if utterance.seconds is not None:
        return utterance.seconds
    if source.span.end is not None:
        return source.span.end - source.span.start
    try:
        if source.picture:
            return probe(Path(source.picture)).seconds - source.span.start
        return len(read_sound(source.sound or "", source.span)) / SAMPLE_RATE
    except UserError:  # the command that decodes it reports the cause
        return None
