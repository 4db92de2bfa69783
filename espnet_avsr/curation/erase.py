"""The right to erasure: find everything that holds a speaker or an utterance, and then remove it."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from espnet_avsr.corpus.clip_names import clip_files, original, speaker_folder
from espnet_avsr.corpus.layouts import Entry, as_id, list_corpus
from espnet_avsr.corpus.speakers import speakers_file, without_speaker
from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import atomic_file, read_text, shown
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES, file_behind, is_kaldi_specifier
from espnet_avsr.recipe.data_stage import keeping_stamps
from espnet_avsr.recipe.erased import TRAINED_ON, speaker_mark, utterance_mark
from espnet_avsr.recipe.options import CorpusOptions
from espnet_avsr.recipe.step import STAMP
from espnet_avsr.recipe.workdir import Workdir

_NOT_TABLES = {".ark", ".json", *SOUND_SUFFIXES, *VIDEO_SUFFIXES}


@dataclass
class Erasure:
    """Finding changes nothing; `carry_out` does."""

    work: Workdir
    utterances: dict[str, str]  # their speakers
    speaker: str | None  # if all of this speaker goes
    remove: set[Path] = field(default_factory=set)
    rewrite: dict[Path, str] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)  # recordings that hold others' utterances too
    models: list[Path] = field(default_factory=list)

    @classmethod
    def find(cls, work: Workdir, corpus: CorpusOptions, speaker: str | None, utterance: str | None) -> "Erasure":
        root = Path(corpus.corpus) if corpus.corpus else work.demo
        if corpus.corpus and not root.is_dir():
            raise UserError(f"the corpus {shown(root)} is not there: give --corpus DIR, so that it is erased there too")
        entries = list_corpus(root, corpus.corpus_layout)[1] if root.is_dir() else []
        folders = [file.parent for top in (work.data, work.raw) for file in sorted(top.rglob("utt2spk"))]
        owners = {entry.id: entry.speaker for entry in entries}
        for folder in folders:
            owners |= {original(key): original(name) for key, name in read_table(folder / "utt2spk").items()}
        speaker = speaker and (speaker if speaker in owners.values() else as_id(speaker))
        utterance = utterance and (utterance if utterance in owners else as_id(utterance))
        chosen = {key: name for key, name in owners.items() if name == speaker or key == utterance}
        if not chosen and not (speaker and speaker_folder(work.clips, speaker).exists()):
            kind, name, known = (
                ("speaker", speaker, {*owners.values()}) if speaker else ("utterance", utterance, owners)
            )
            raise UserError(f"neither the corpus nor {work.root} has the {kind} {name}{suggestion(str(name), known)}")
        erasure = cls(work, chosen, speaker)
        erasure.remove |= {Path(file) for entry in entries if entry.id in chosen for file in entry.files}
        if speaker and root.is_dir():
            erasure._find_in_corpus(root, speaker, [entry for entry in entries if entry.id not in chosen])
        erasure._find_stored()
        erasure._find_in_data_dirs(folders)
        erasure._find_in_results()
        erasure.models = [
            file.parent
            for file in sorted(work.exp.glob(f"*/{TRAINED_ON}"))
            if erasure._marks() & {*read_text(file).split()}
        ]
        gone = erasure.remove
        erasure.remove = {path for path in gone if os.path.lexists(path) and gone.isdisjoint(path.parents)}
        erasure.rewrite = {path: text for path, text in erasure.rewrite.items() if gone.isdisjoint(path.parents)}
        return erasure

    def carry_out(self) -> None:
        """Marks come first and tables last, so that an interrupted erasure can be found again and finished."""
        self.work.erased.add(self._marks())
        for path in sorted(self.remove):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        with keeping_stamps(self.work):
            for path in sorted(self.rewrite, key=lambda path: path.name == "utt2spk"):
                with atomic_file(path) as partial:
                    partial.write_bytes(self.rewrite[path].encode())

    def _marks(self) -> set[str]:
        return {*map(utterance_mark, self.utterances), *([speaker_mark(self.speaker)] if self.speaker else [])}

    def _find_in_corpus(self, root: Path, speaker: str, others: list[Entry]) -> None:
        """A folder of the speaker's name goes whole, with any notes and thumbnails in it."""
        inside = {parent for file in self.remove for parent in file.parents if root in parent.parents}
        for folder in (folder for folder in inside if as_id(folder.name) == speaker):
            if not any(entry.files[0].startswith(f"{folder}/") for entry in others):
                self.remove.add(folder)
        if (file := speakers_file(root)) and (text := without_speaker(file, speaker)) is not None:
            self.rewrite[file] = text

    def _find_stored(self) -> None:
        clips = [file for key, name in self.utterances.items() for file in clip_files(self.work.clips, name, key)]
        if self.speaker:
            self.remove.add(folder := speaker_folder(self.work.clips, self.speaker))
            clips += folder.glob("*")
        names = {file.name.split(".")[-2] for file in clips}
        self.remove |= {*clips, *(f for f in self.work.features.glob("*/*") if f.name.split(".")[-2] in names)}

    def _find_in_data_dirs(self, folders: list[Path]) -> None:
        """The media files that only these utterances use go too. An archive, a command or a link may hold more."""
        media: dict[bool, set[str]] = {True: set(), False: set()}  # by whether they are theirs
        for folder in folders:
            segments = read_table(folder / "segments") if (folder / "segments").exists() else {}
            recordings: dict[bool, set[str]] = {True: set(), False: set()}
            for key in read_table(folder / "utt2spk"):
                recordings[original(key) in self.utterances].add((segments.get(key) or key).split()[0])
            # A backup may be of another corpus, where the same id is somebody else.
            for scp in folder.glob("*.scp") if folder.parent == self.work.data else ():
                table = read_table(scp)
                for theirs, keys in recordings.items():
                    media[theirs] |= {table[key] for key in keys & table.keys()}
            self._filter_tables(folder, recordings[True] - recordings[False])
            if recordings[True] and (sheet := folder / "contact_sheet.jpg").exists():
                self.remove.add(sheet)
                self.rewrite[folder / STAMP] = "out of date\n"
        needed = {(self.work.root / value).resolve() for value in media[False] if not is_kaldi_specifier(value)}
        for value in media[True]:
            if is_kaldi_specifier(value) or (self.work.root / value).resolve() in needed:
                self.shared.add(file_behind(value))
            elif (self.work.root / value).is_file():
                self.remove.add(self.work.root / value)
        self.shared |= {str(path.resolve()) for path in self.remove if path.is_symlink()}

    def _find_in_results(self) -> None:
        for folder in (self.work.data, self.work.data / "splits"):
            self._filter_tables(folder, set())
        for stats in self.work.exp.glob("*_stats_*"):  # the stages make them again
            if any(self._filtered(file, set()) is not None for file in stats.rglob("*") if file.is_file()):
                self.remove.add(stats)
        for decoded in self.work.exp.glob("asr_*/*/*/token_int"):
            self._filter_tables(decoded.parent, set())
            trn = decoded.parent / "score_wer" / "ref.trn"
            scored = read_text(trn) if trn.exists() else ""
            if any(f"{key})" in scored for key in self.utterances):
                self.remove |= {*decoded.parent.glob("score_*"), *self.work.exp.glob("report_*")}
        self.remove |= set(self.work.exp.glob("asr_*/pretraining/*/*clusters"))

    def _filter_tables(self, folder: Path, recordings: set[str]) -> None:
        for file in folder.glob("*"):
            if file.is_file() and (text := self._filtered(file, recordings)) is not None:
                self.rewrite[file] = text

    def _filtered(self, file: Path, recordings: set[str]) -> str | None:
        """A table without their lines; None if it has none."""
        if file.suffix.lower() in _NOT_TABLES:
            return None
        try:
            lines = read_text(file).split("\n")
        except UserError:  # not text
            return None
        kept = list(self._kept_lines(lines, recordings, by_speaker=file.name.startswith("spk2")))
        return None if kept == lines else "\n".join(kept)

    def _kept_lines(self, lines: list[str], recordings: set[str], by_speaker: bool) -> Iterator[str]:
        for line in lines:
            key, *values = line.split() or [""]
            if not by_speaker:
                if original(key) not in self.utterances and key not in recordings:
                    yield line
            elif original(key) != self.speaker:
                others = [value for value in values if original(value) not in self.utterances]
                if others == values or others:
                    yield line if others == values else " ".join([key, *others])
