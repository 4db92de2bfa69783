"""Stage 1: from a corpus to data/{train,dev,test}."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from espnet_avsr.corpus.archives import unpack
from espnet_avsr.corpus.data_dir import data_dir_digest, media_table, write_data_dir
from espnet_avsr.corpus.entry import Entry
from espnet_avsr.corpus.layouts import require_media
from espnet_avsr.corpus.sets import SET_ASIDE, SETS, UNLISTED, is_held_out, set_kind
from espnet_avsr.corpus.split import Split, read_split
from espnet_avsr.corpus.utterance import LeftOut, Utterance, summary
from espnet_avsr.corpus.walk import corpus_files
from espnet_avsr.io.digest import digest, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown, write_lines
from espnet_avsr.io.ownership import move_to_backup
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.source import SOUND_SUFFIXES, VIDEO_SUFFIXES
from espnet_avsr.recipe.corpus_record import DEMO, CorpusRecord
from espnet_avsr.recipe.edited import find_edited_transcript
from espnet_avsr.recipe.erased import is_marked
from espnet_avsr.recipe.options import CorpusOptions
from espnet_avsr.recipe.split_history import History
from espnet_avsr.recipe.step import STAMP, Step, report_left_out, say, stamp_of
from espnet_avsr.recipe.workdir import Workdir


def is_synthetic(folder: Path) -> bool:
    """Whether a data dir lists the demo's files and no others."""
    videos = read_table(folder / "video.scp").values() if (folder / "video.scp").exists() else ()
    return bool(videos) and all(f"/{DEMO}/" in video for video in videos)


def has_own_data(work: Workdir) -> bool:
    return not all(is_synthetic(text.parent) for text in work.data.glob("[!.]*/text"))


def require_training_data(work: Workdir) -> None:
    record = work.corpus_record()
    if "train" not in record.facts().get("sets", SETS) and not (work.data / "train").exists():
        fix = "add a train folder, or score a trained model with --skip_train true --download_model MODEL"
        raise UserError(f"{shown(record.root)} has held-out sets only, which are never trained on: {fix}")


def prepare_data(work: Workdir, options: CorpusOptions, jobs: int) -> None:
    if options.corpus is None and has_own_data(work):
        say(f"using your own data dirs in {shown(work.data)}")
        return
    _refuse_recordings_in([work.data / name for name in SETS])
    if options.corpus is None:
        _make_demo(work, options, jobs)
    record = CorpusRecord(work.data, options.corpus)
    layout, entries = _entries_to_use(record, options)
    unpack(entries)
    split_file = record.split_file(options.split)
    states = [(path, file_state(path)) for entry in entries for path in entry.files]
    inputs = digest(asdict(options), states, *((entry.id, entry.text) for entry in entries if entry.text is not None))
    listing = digest([(entry.id, entry.subset) for entry in entries])

    def make(_: Path) -> None:
        _write_sets(work, options, layout, entries, listing, jobs)
        work.remember_corpus(options)

    def is_whole() -> bool:
        facts = record.facts()
        return (
            stamp_of(split_file.parent) == digest(read_split(split_file))
            and all((work.data / name / "text").exists() for name in facts.get("sets", SETS))
            and (facts["listing"] == listing if facts else _data_dirs_agree(work, entries))
            and not find_edited_transcript(entries, layout, options.lang, work.data, _is_untouched)
        )

    Step(work.data, inputs, make, in_place=True, is_whole=is_whole).run()


def refuse_edited_transcripts(work: Workdir) -> None:
    """For a run that skips stage 1. New recordings do not stop it, and nor does a corpus that is out of reach."""
    options = work.corpus_options({}, stage=1)
    record = work.corpus_record()
    if not (stamp_of(work.data) and record.root.is_dir()):
        return
    try:
        layout, entries = record.list_entries(options.corpus_layout)
    except UserError:  # stage 1 will say what is wrong with it
        return
    if edited := find_edited_transcript(entries, layout, options.lang, work.data, _is_untouched):
        raise UserError(f"{edited} was edited after stage 1 read it: run from --stage 1")


@contextmanager
def keeping_stamps(work: Workdir) -> Iterator[None]:
    """Changes to stage 1's data dirs within the block are not taken for the user's own, and so not backed up."""
    untouched = [folder for folder in work.data.glob("*/") if _is_untouched(folder)]
    yield
    for folder in untouched:
        write_lines(folder / STAMP, [_contents(folder)])


def _refuse_recordings_in(folders: Sequence[Path]) -> None:
    """Stage 1 replaces these folders, and moving recordings away would break whatever points at them."""
    for folder in filter(Path.is_dir, folders):
        if any(file.suffix in (*VIDEO_SUFFIXES, *SOUND_SUFFIXES) for file in corpus_files(folder)):
            fix = f"give --corpus {shown(folder.parent)} with another --workdir, or move the recordings elsewhere"
            raise UserError(f"{shown(folder)} holds recordings, and stage 1 writes its own files there: {fix}")


def _make_demo(work: Workdir, options: CorpusOptions, jobs: int) -> None:
    if options.corpus_layout:
        raise UserError(f"--corpus_layout {options.corpus_layout} needs a corpus: give --corpus DIR")
    say("No --corpus, so this is the demo: synthetic Kazakh speech (espeak-ng) and drawn faces.")
    say("For real data, give --corpus DIR with <speaker>/<name>.mp4 and <name>.txt.")
    if not work.demo.exists():
        from espnet_avsr.corpus.demo.generate import generate

        generate(work.demo, jobs)


def _entries_to_use(record: CorpusRecord, options: CorpusOptions) -> tuple[str, list[Entry]]:
    layout, entries = record.list_entries(options.corpus_layout)
    require_media(record.root, entries)
    listed = [entry for entry in entries if entry.subset != UNLISTED]
    if len(listed) < len(entries):
        say(f"not using {counted(len(entries) - len(listed), 'clip')} outside the train, dev and test sets of {layout}")
    erased = record.erased.read()
    kept = [entry for entry in listed if not is_marked(erased, entry.speaker, entry.id)]
    _report_erased(len(listed) - len(kept))
    return layout, kept


def _report_erased(count: int) -> None:
    if count:
        say(f"ignoring {counted(count, 'erased utterance')} that the corpus holds again: run 'corpus erase' once more")


def _data_dirs_agree(work: Workdir, entries: Sequence[Entry]) -> bool:
    """Whether data dirs of version 0.2.0 can stay: their files have the ids of today, and none held out is in train."""
    by_file = {path: entry for entry in entries for path in entry.media}
    for name in SETS:
        for key, path in media_table(work.data / name):
            entry = by_file.get(path)
            if entry and (entry.id != key or (name == "train" and is_held_out(entry.subset))):
                return False
    return True


def _write_sets(
    work: Workdir, options: CorpusOptions, layout: str, entries: list[Entry], listing: str, jobs: int
) -> None:
    from espnet_avsr.corpus.reader import read_corpus

    record = CorpusRecord(work.data, options.corpus)
    split_file = record.split_file(options.split)
    utterances, left_out = read_corpus(entries, options.lang, layout, jobs)
    if not utterances:
        raise UserError(f"no utterance of the corpus can be used; the first: {next(iter(left_out.values()), 'erased')}")
    own_sets = {entry.id: entry.subset for entry in entries if entry.subset}
    history = History.find(work, record, utterances, own_sets, options.split, jobs)
    _report_erased(len(utterances) - len(history.utterances))
    try:
        split = history.split(options.split)
        left_out |= _set_aside(history.utterances, split, split_file)
    finally:
        report_left_out(work.data, left_out)
    sets = _members(history.utterances, split)
    if "train" not in sets and not all(is_held_out(own_sets.get(u.id)) for u in utterances):
        raise UserError(f"no utterance is left for training: put some in train in {shown(split_file)}")
    _refuse_recordings_in([work.data / name for name in sets])
    _report_redrawn(history.lines, split)

    if history.source != record:
        say(f"this is the corpus that was read from {shown(history.source.root)}, so it keeps that split")
        record.take_over(history.source)
    record.remember_namesakes(entries)
    record.save(history.recordings, listing=listing, sets=list(sets))
    lines = history.lines_to_record(split)
    write_table(split_file, lines)
    if history.source != record and not history.source.root.exists():
        history.source.forget()
    _write_data_dirs(work, sets)
    write_lines(split_file.parent / STAMP, [digest(lines)])
    say(f"the split is in {shown(split_file)}")


def _set_aside(utterances: Sequence[Utterance], split: Split, split_file: Path) -> LeftOut:
    usual = UserError(f"its speaker is held out, or it is marked {SET_ASIDE}, in {shown(split_file)}")
    machine_made = UserError("its transcript is machine-made, so it can only go to train, but it is held out")
    return {u.id: machine_made if u.machine_made else usual for u in utterances if split[u.id] == SET_ASIDE}


def _members(utterances: Sequence[Utterance], split: Split) -> dict[str, list[Utterance]]:
    """The utterances of each set. Where a corpus has `test-clean` and `test-other` but no `test`, that is both."""
    sets = defaultdict(list)
    for utterance in utterances:
        if split[utterance.id] != SET_ASIDE:
            sets[split[utterance.id]].append(utterance)
    usual = {kind: sets.get(kind) or [u for u in utterances if set_kind(split[u.id]) == kind] for kind in SETS}
    return {name: members for name, members in (usual | dict(sorted(sets.items()))).items() if members}


def _report_redrawn(lines: Split, split: Split) -> None:
    redrawn = Counter(name for key, name in split.items() if is_held_out(name) and lines.get(key) == "train")
    for name, count in redrawn.items():
        say(f"{name} had no utterance left, so it is drawn again: {counted(count, 'utterance')} leave train for it")


def _write_data_dirs(work: Workdir, sets: dict[str, list[Utterance]]) -> None:
    for folder in list(work.data.glob("*/")):
        if folder.name not in sets and not folder.is_symlink() and _is_untouched(folder) and set_kind(folder.name):
            shutil.rmtree(folder)  # a set of the corpus that was read before
    for name, members in sets.items():
        folder = work.data / name
        with atomic_folder(folder) as partial:
            write_data_dir(partial, members)
            write_lines(partial / STAMP, [_contents(partial)])
            if folder.exists() and not _is_untouched(folder):
                say(f"{shown(folder)} was made or edited by hand, and is now {shown(move_to_backup(folder))}")
        line = f"{name}: {summary(members)}, {counted(len({u.speaker for u in members}), 'speaker')}"
        if machine_made := sum(u.machine_made for u in members):
            line += f", {counted(machine_made, 'machine-made transcript')}"
        say(line if name in SETS else f"{line}; held out: add {name} to --test_sets to score it")


def _is_untouched(folder: Path) -> bool:
    """Whether stage 1 wrote this data dir, and nobody has changed it since."""
    return bool(stamp_of(folder)) and stamp_of(folder) == _contents(folder)


def _contents(folder: Path) -> str:
    return digest(data_dir_digest(folder), sorted(file.name for file in folder.iterdir() if file.name != STAMP))
