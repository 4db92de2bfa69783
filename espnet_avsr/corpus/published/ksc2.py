"""ISSAI's KSC2: `[ISSAI_KSC2/]{Train,Dev,Test}/<source>/<id>.flac`, with `<id>.txt` beside each."""

from dataclasses import replace
from pathlib import Path

from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.folders import speaker_folders

TOP_FOLDER = "ISSAI_KSC2"


def ksc2(root: Path) -> list[Entry]:
    """KSC2 names no speakers, so each source of a set counts as one."""
    entries = speaker_folders(root / TOP_FOLDER if (root / TOP_FOLDER).is_dir() else root)
    return [
        replace(entry, speaker_name=f"{entry.speaker_name}_{entry.subset}") if entry.subset else entry
        for entry in entries
    ]
