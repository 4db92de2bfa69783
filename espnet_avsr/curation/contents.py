"""A corpus as the `corpus` commands see it: a folder in one of the layouts, or Kaldi data dirs."""

from dataclasses import dataclass, replace
from pathlib import Path

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.layouts import list_corpus, require_media
from espnet_avsr.corpus.reader import Cleaner, read_corpus
from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.container import probe
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.text.normalize import normalize


@dataclass(frozen=True)
class Contents:
    utterances: list[Utterance]
    left_out: LeftOut
    sets: dict[str, str]  # of the utterances that the corpus itself puts in one
    lang: str
    layout: str


def read_contents(root: Path, lang: str | None, jobs: int, clean: Cleaner | None = normalize) -> Contents:
    """With no `lang`, GRID is English and any other corpus is Kazakh."""
    if folders := [file.parent for file in (root / "utt2spk", *sorted(root.glob("*/utt2spk"))) if file.is_file()]:
        return _data_dirs(
            [folder for folder in folders if not (folder / "utt2speed").exists()], lang or "kk", clean or normalize
        )
    layout, entries = list_corpus(root)
    require_media(root, entries)
    lang = lang or ("en" if layout == "grid" else "kk")
    sets = {entry.id: entry.subset for entry in entries if entry.subset}
    return Contents(*read_corpus(entries, lang, layout, jobs, clean), sets, lang, layout)


def _data_dirs(folders: list[Path], lang: str, clean: Cleaner) -> Contents:
    utterances, sets = [], dict[str, str]()
    for folder in folders:
        for utterance in read_data_dir(folder, folder.parent.parent):
            key = f"{folder.name}/{utterance.id}" if utterance.id in sets else utterance.id
            utterances.append(replace(utterance, id=key, text=clean(utterance.text, lang), seconds=_seconds(utterance)))
            sets[key] = folder.name
    return Contents(utterances, {}, sets, lang, "kaldi")


def _seconds(utterance: Utterance) -> float | None:
    source, span = utterance.source, utterance.source.span
    if utterance.seconds is not None or span.end is not None:
        return utterance.seconds or (span.end or 0) - span.start
    try:
        if source.picture:
            return probe(Path(source.picture)).seconds - span.start
        return len(read_sound(source.sound or "", span)) / SAMPLE_RATE
    except UserError:  # whatever decodes it next says why
        return None
