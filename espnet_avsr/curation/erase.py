"""The right to erasure: find everything that holds a speaker or an utterance of one corpus, and then remove it."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.corpus.clip_names import original, speaker_folder
from espnet_avsr.corpus.data_dir import media_table
from espnet_avsr.corpus.entry import Entry, as_id, distinct_id
from espnet_avsr.curation.erase_in_corpus import find_in_corpus
from espnet_avsr.curation.erase_in_workdir import WorkdirSearch, data_dirs, marks_of
from espnet_avsr.curation.erasure import Erasure, Target
from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.corpus_record import CorpusRecord
from espnet_avsr.recipe.data_stage import keeping_stamps
from espnet_avsr.recipe.options import CorpusOptions
from espnet_avsr.recipe.workdir import Workdir


@dataclass(frozen=True)
class PlannedErasure:
    work: Workdir
    target: Target
    erasure: Erasure
    records: list[CorpusRecord]  # of the corpus: two if it has moved since stage 1
    entries: list[Entry]
    other_corpus: CorpusRecord | None  # what the work folder's data is of, if not of this corpus

    def carry_out(self) -> None:
        """The marks come first, so that stage 1 never takes the data back after an interrupted erasure."""
        for record in self.records:
            record.remember_namesakes(self.entries)
            record.erased.add(marks_of(self.target))
        with keeping_stamps(self.work):
            self.erasure.carry_out()


def plan_erasure(work: Workdir, corpus: CorpusOptions, speaker: str | None, utterance: str | None) -> PlannedErasure:
    record = CorpusRecord(work.data, corpus.corpus)
    if corpus.corpus and not record.root.is_dir():
        raise UserError(f"the corpus {shown(record.root)} is not there: give --corpus DIR, to erase there too")
    layout, entries = record.list_entries(corpus.corpus_layout) if record.root.is_dir() else ("", [])
    in_data_dirs = _speakers_in_data_dirs(work)
    is_current = _work_folder_is_of(work, record, corpus, layout, entries)
    known = {entry.id: entry.speaker for entry in entries}
    if is_current:
        known = in_data_dirs | known | _by_their_files(work, entries)
    target = _choose(entries, known, speaker, utterance)
    if not target.utterances and not (
        is_current and target.speaker and speaker_folder(work.clips, target.speaker).exists()
    ):
        kind, names = ("speaker", set(known.values())) if speaker else ("utterance", set(known))
        where = f"neither the corpus nor {work.root} has the" if is_current else f"{shown(record.root)} has no"
        raise UserError(f"{where} {kind} {speaker or utterance}{suggestion(speaker or utterance or '', names)}")

    erasure = Erasure()
    if entries:
        find_in_corpus(erasure, target, record.root, layout, entries)
    records = list(dict.fromkeys([record, work.corpus_record()])) if is_current else [record]
    search = WorkdirSearch(work, target, erasure)
    search.filter_tables(file for each in records for file in (*each.split_files(), each.recordings_file))
    if is_current:
        is_in_corpus = any(entry.id in target.utterances for entry in entries)
        search.find_recordings(only_under=record.root if is_in_corpus else None)
        search.find_derived_files()
    elif record.split_files():
        _find_leftovers(search, in_data_dirs)
    erasure.simplify()
    other_corpus = work.corpus_record() if in_data_dirs and not is_current else None
    return PlannedErasure(work, target, erasure, records, entries, other_corpus)


def _speakers_in_data_dirs(work: Workdir) -> dict[str, str]:
    tables = [read_table(folder / "utt2spk") for folder in data_dirs(work)]
    return {original(key): original(speaker) for table in tables for key, speaker in table.items()}


def _listed_media(work: Workdir) -> list[tuple[str, Path]]:
    folders = [file.parent for file in work.data.glob("[!.]*/utt2spk")]
    return [(key, work.root / value) for folder in folders for key, value in media_table(folder)]


def _by_their_files(work: Workdir, entries: Sequence[Entry]) -> dict[str, str]:
    """The speaker of each utterance whose file is in the corpus. Version 0.2.0 gave some speakers the same id."""
    speakers = {file: entry.speaker for entry in entries for file in entry.media}
    ids = {key for file in work.data.glob("[!.]*/utt2spk") for key in read_table(file)}
    return {
        original(key): speakers[str(file)] for key, file in _listed_media(work) if key in ids and str(file) in speakers
    }


def _work_folder_is_of(
    work: Workdir, record: CorpusRecord, corpus: CorpusOptions, layout: str, entries: list[Entry]
) -> bool:
    """Whether the work folder's data dirs were made from this corpus: here, or where it lay before it was moved."""
    last_read = work.corpus_record()
    root = record.root.resolve()
    if last_read.root.resolve() == root:
        return True
    if last_read.corpus is None:
        return any(file.resolve().is_relative_to(root) for _, file in _listed_media(work))
    if last_read.root.exists():
        return False
    from espnet_avsr.corpus.reader import read_corpus
    from espnet_avsr.recipe.split_history import History

    utterances, _ = read_corpus(entries, corpus.lang, layout, jobs=1)
    return History.find(work, record, utterances, {}, corpus.split, jobs=1).source == last_read


def _choose(entries: Sequence[Entry], known: Mapping[str, str], speaker: str | None, utterance: str | None) -> Target:
    if speaker:
        by_name = {entry.speaker_name: entry.speaker for entry in entries}
        chosen = _id_of(speaker, by_name, set(known.values()))
        return Target({key: owner for key, owner in known.items() if owner == chosen}, chosen)
    by_name = {f"{entry.speaker_name}-{entry.name}": entry.id for entry in entries}
    chosen = _id_of(utterance or "", by_name, set(known))
    return Target({key: owner for key, owner in known.items() if key == chosen}, None)


def _id_of(typed: str, ids_by_name: Mapping[str, str], ids: set[str]) -> str | None:
    """The id that was typed, or that of the name that was typed. Never that of someone who is spelled otherwise."""
    name = unicodedata.normalize("NFC", typed)
    if name in ids_by_name:
        return ids_by_name[name]
    for candidate in (typed, name, distinct_id(name)):
        if candidate in ids:
            return candidate
    return None if as_id(name) in ids_by_name.values() else as_id(name)


def _find_leftovers(search: WorkdirSearch, in_data_dirs: Mapping[str, str]) -> None:
    """What is left of a corpus that was read before the present one, in which the same ids are other people."""
    work, target = search.work, search.target
    in_use = {Path(value).name for folder in data_dirs(work) for _, value in media_table(folder)}
    search.remove_clips({file for file in search.stored_clips() if file.name not in in_use})
    unambiguous = Target(
        {key: speaker for key, speaker in target.utterances.items() if key not in in_data_dirs},
        None if target.speaker in in_data_dirs.values() else target.speaker,
    )
    if unambiguous.utterances:
        WorkdirSearch(work, unambiguous, search.erasure).find_derived_files()
