"""Finding what holds a speaker or an utterance in a work folder."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.clip_names import clip_files, original, speaker_folder
from espnet_avsr.corpus.data_dir import media_table
from espnet_avsr.corpus.sets import is_held_out
from espnet_avsr.curation.erase_in_corpus import files_beside
from espnet_avsr.curation.erasure import Erasure, Target
from espnet_avsr.io.cache import LEXICON, cached_entries
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text
from espnet_avsr.io.ownership import BACKUPS
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES, file_behind, is_kaldi_specifier
from espnet_avsr.models.contract import NGRAM, SEARCH
from espnet_avsr.recipe.erased import TRAINED_ON, Marks, speaker_mark, utterance_mark
from espnet_avsr.recipe.step import STAMP
from espnet_avsr.recipe.workdir import Workdir
from espnet_avsr.text.tokens import BPE_FILE

_NOT_TABLES = {".ark", ".json", *SOUND_SUFFIXES, *VIDEO_SUFFIXES}


def data_dirs(work: Workdir) -> list[Path]:
    """Those of stage 1, of the user and of the dumps, with their backups."""
    return [file.parent for top in (work.data, work.raw) for file in sorted(top.rglob("utt2spk"))]


def marks_of(target: Target) -> set[str]:
    marks = set(map(utterance_mark, target.utterances))
    if target.speaker:
        marks.add(speaker_mark(target.speaker))
    return marks


@dataclass(frozen=True)
class WorkdirSearch:
    work: Workdir
    target: Target
    erasure: Erasure

    def find_derived_files(self) -> None:
        """Everything that the stages made from the target's data."""
        clips = self.stored_clips()
        if self.target.speaker:
            self.erasure.remove.add(folder := speaker_folder(self.work.clips, self.target.speaker))
            clips |= set(folder.glob("*"))
        # The same recordings may have been stored before, under the name that the speaker's folder had then.
        contents = {file.name.partition("_")[2] for file in clips}
        clips |= {file for file in self.work.clips.glob("*/*") if file.name.partition("_")[2] in contents}
        self.remove_clips(clips)
        was_trained_on = False
        for folder in data_dirs(self.work):
            theirs, others = self._recordings(folder)
            self.filter_tables(folder.glob("*"), theirs - others)
            if theirs and (sheet := folder / "contact_sheet.jpg").exists():
                self.erasure.remove.add(sheet)
                self.erasure.rewrite[folder / STAMP] = "out of date\n"
            was_trained_on |= bool(theirs) and not is_held_out(folder.name)
        self.filter_tables(self.work.data.glob("*"))
        self._find_in_results()
        self._find_models(was_trained_on)

    def stored_clips(self) -> set[Path]:
        utterances = self.target.utterances.items()
        return {file for key, speaker in utterances for file in clip_files(self.work.clips, speaker, key)}

    def remove_clips(self, clips: set[Path]) -> None:
        """With their cached features. Half-written files count too, and have more dots in their names."""
        names = {file.name.split(".")[-2] for file in clips}
        features = {file for file in self.work.features.glob("*/*") if file.name.split(".")[-2] in names}
        self.erasure.remove |= clips | features

    def find_recordings(self, only_under: Path | None) -> None:
        """The media files of the data dirs that nobody else is in. Backups may be of another corpus."""
        their_media = set()
        others_media = set()
        for folder in data_dirs(self.work):
            if folder.parent == self.work.data:
                theirs, others = self._recordings(folder)
                media = media_table(folder)
                their_media |= {value for key, value in media if key in theirs}
                others_media |= {value for key, value in media if key in others}
        needed = {(self.work.root / value).resolve() for value in others_media if not is_kaldi_specifier(value)}
        own_files = set()
        for value in their_media:
            file = self.work.root / value
            if file in self.erasure.remove:
                continue
            if is_kaldi_specifier(value):
                self.erasure.shared.add(file_behind(value))
            elif file.resolve() in needed or (only_under and not file.resolve().is_relative_to(only_under.resolve())):
                self.erasure.shared |= {value} if file.exists() else set()
            elif file.is_file():
                own_files.add(file)
        self.erasure.remove |= own_files | files_beside(own_files)

    def filter_tables(self, files: Iterable[Path], recordings: Collection[str] = ()) -> None:
        for file in files:
            if file.is_file() and (text := self._filtered(file, recordings)) is not None:
                self.erasure.rewrite[file] = text

    def _recordings(self, folder: Path) -> tuple[set[str], set[str]]:
        """The keys of wav.scp that the target's utterances use, and those that other utterances use."""
        segments = read_table(folder / "segments") if (folder / "segments").exists() else {}
        theirs = set()
        others = set()
        for key in read_table(folder / "utt2spk"):
            recording = (segments.get(key) or key).split()[0]
            if original(key) in self.target.utterances:
                theirs.add(recording)
            else:
                others.add(recording)
        return theirs, others

    def _find_in_results(self) -> None:
        for stats in self._results_named("*_stats_*"):  # the stages make them again
            if any(self._filtered(file, ()) is not None for file in stats.rglob("*") if file.is_file()):
                self.erasure.remove.add(stats)
        for reference in self._in_results("*/*/score_wer/ref.trn"):
            scored = read_text(reference)
            if any(f"{key})" in scored for key in self.target.utterances):
                reports = [*self._results_named("report_*"), *self.work.exp.glob(f"{BACKUPS}/report_*")]
                self.erasure.remove |= {*reference.parents[1].glob("score_*"), *reports}
        for hypotheses in self._in_results("*/*/text"):
            self.filter_tables(hypotheses.parent.glob("*"))
        self.erasure.remove |= set(self._in_results("pretraining/*/*clusters"))
        for plots in self._in_results("att_ws/*"):
            if original(plots.name) in self.target.utterances:
                self.erasure.remove |= {plots, plots.parents[1] / "tensorboard"}  # which has the same plots

    def _find_models(self, was_trained_on: bool) -> None:
        """Subword tokens and the word n-gram spell out words of the transcripts, and are quick to make again."""
        marks = marks_of(self.target)
        models = [file.parent for file in self._in_results(TRAINED_ON) if marks & Marks(file).read()]
        if ngrams := {model for model in models if model.name == self.work.ngram.name}:
            # The cache does not record which n-gram each of its word lists came from.
            self.erasure.remove |= {*ngrams, *cached_entries(LEXICON)}
        self.erasure.models = [model for model in models if model.name != self.work.ngram.name]
        if was_trained_on or models:
            self.erasure.remove |= {copy.parent for copy in self._in_results(f"{SEARCH}/{NGRAM}")}
            self.erasure.remove |= {file.parent for file in self.work.data.glob(f"token_list/*/{BPE_FILE}")}

    def _results_named(self, pattern: str) -> list[Path]:
        return [folder for folder in self.work.result_folders() if folder.match(pattern)]

    def _in_results(self, pattern: str) -> list[Path]:
        return [path for folder in self.work.result_folders() for path in folder.glob(pattern)]

    def _filtered(self, file: Path, recordings: Collection[str]) -> str | None:
        """The text of a table without the target's lines; None if it has none."""
        if file.suffix.lower() in _NOT_TABLES:
            return None
        try:
            lines = read_text(file).split("\n")
        except UserError:  # not text
            return None
        if file.name.startswith("spk2"):
            kept = [own for line in lines if (own := self._speaker_line(line)) is not None]
        else:
            # The reason for leaving out one utterance can name another.
            words_to_check = None if "left_out" in file.name else 1
            kept = [line for line in lines if not self._names_target(line.split()[:words_to_check], recordings)]
        return None if kept == lines else "\n".join(kept)

    def _names_target(self, words: list[str], recordings: Collection[str]) -> bool:
        return any(original(word) in self.target.utterances or word in recordings for word in words)

    def _speaker_line(self, line: str) -> str | None:
        """A line of spk2utt or spk2gender without the target; None if nothing is left of it."""
        speaker, *values = line.split() or [""]
        others = [value for value in values if original(value) not in self.target.utterances]
        if original(speaker) == self.target.speaker or (values and not others):
            return None
        return line if others == values else " ".join([speaker, *others])
