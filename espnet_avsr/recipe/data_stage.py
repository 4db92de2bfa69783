"""Stage 1: from a corpus to data/{train,dev,test}."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path

from espnet_avsr.corpus.data_dir import data_dir_digest, write_data_dir
from espnet_avsr.corpus.layouts import Entry, list_corpus, require_media
from espnet_avsr.corpus.split import SET_ASIDE, SETS, extend_split, read_split
from espnet_avsr.corpus.utterance import Utterance, summary
from espnet_avsr.io.digest import digest, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_folder, shown, write_lines
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.recipe.erased import is_marked
from espnet_avsr.recipe.options import CorpusOptions
from espnet_avsr.recipe.step import STAMP, Step, report_left_out, say, stamp_of
from espnet_avsr.recipe.workdir import DEMO, Workdir


def is_synthetic(folder: Path) -> bool:
    """Whether a data dir lists the demo's files and no others."""
    videos = read_table(folder / "video.scp").values() if (folder / "video.scp").exists() else ()
    return bool(videos) and all(f"/{DEMO}/" in video for video in videos)


def has_own_data(work: Workdir) -> bool:
    return not all(is_synthetic(text.parent) for text in work.data.glob("[!.]*/text"))


def prepare_data(work: Workdir, options: CorpusOptions, jobs: int) -> None:
    if options.corpus is None and has_own_data(work):
        say(f"using your own data dirs in {shown(work.data)}")
        return
    root = Path(options.corpus) if options.corpus else _demo(work, options, jobs)
    layout, listed = list_corpus(root, options.corpus_layout)
    require_media(root, listed)
    erased = work.erased.read()
    entries = [entry for entry in listed if not is_marked(erased, entry.speaker, entry.id)]
    if back := len(listed) - len(entries):
        say(f"ignoring {counted(back, 'erased utterance')} that the corpus holds again: run 'corpus erase' once more")
    split_file = work.split_file(options)
    states = [(path, file_state(path)) for entry in entries for path in entry.files]
    files = digest(asdict(options), states, *((entry.id, entry.text) for entry in entries if entry.text is not None))

    def make(_: Path) -> None:
        _write_sets(work, options, layout, entries, jobs)
        work.remember_corpus(options)

    def is_whole() -> bool:
        split = digest(read_split(split_file))
        return stamp_of(split_file.parent) == split and all((work.data / name / "text").exists() for name in SETS)

    Step(work.data, files, make, in_place=True, is_whole=is_whole).run()


def _demo(work: Workdir, options: CorpusOptions, jobs: int) -> Path:
    if options.corpus_layout:
        raise UserError(f"--corpus_layout {options.corpus_layout} needs a corpus: give --corpus DIR")
    say("No --corpus, so this is the demo: synthetic Kazakh speech (espeak-ng) and drawn faces.")
    say("For real data, give --corpus DIR with <speaker>/<name>.mp4 and <name>.txt.")
    if not work.demo.exists():
        from espnet_avsr.corpus.demo.generate import generate

        generate(work.demo, jobs)
    return work.demo


def _write_sets(work: Workdir, options: CorpusOptions, layout: str, entries: list[Entry], jobs: int) -> None:
    from espnet_avsr.corpus.reader import read_corpus

    utterances, left_out = read_corpus(entries, options.lang, layout, jobs)
    if not utterances:
        raise UserError(f"no utterance of the corpus can be used; the first: {next(iter(left_out.values()), 'erased')}")
    split_file = work.split_file(options)
    earlier = read_split(split_file)
    in_folders = {entry.id: entry.subset for entry in entries if entry.subset}
    try:
        split = extend_split(utterances, in_folders | earlier, options.split)
        aside = f"its speaker is held out, or it is marked {SET_ASIDE}, in {shown(split_file)}"
        left_out |= {key: UserError(aside) for key, subset in split.items() if subset == SET_ASIDE}
    finally:
        report_left_out(work.data, left_out)
    sets = {name: [u for u in utterances if split[u.id] == name] for name in SETS}
    if not sets["train"]:
        raise UserError(f"no utterance is left for training: put some in train in {shown(split_file)}")
    # What the corpus's own folders decide is not recorded, so that moving a file moves it.
    split = {key: subset for key, subset in split.items() if in_folders.get(key) != subset} | earlier
    write_table(split_file, split)
    for name, members in sets.items():
        _replace(work.data / name, members)
        speakers = counted(len({u.speaker for u in members}), "speaker")
        say(f"{name}: {summary(members)}, {speakers}")
    write_lines(split_file.parent / STAMP, [digest(split)])
    say(f"the split is in {shown(split_file)}")


def _replace(folder: Path, utterances: Sequence[Utterance]) -> None:
    """A data dir that the user made or edited is kept in data/.backup."""
    if folder.exists() and stamp_of(folder) != _contents(folder):
        backup = next(path for n in count(1) if not (path := folder.parent / ".backup" / f"{folder.name}.{n}").exists())
        backup.parent.mkdir(exist_ok=True)
        folder.rename(backup)
        say(f"{shown(folder)} was made or edited by hand, and is now {shown(backup)}")
    with atomic_folder(folder) as partial:
        write_data_dir(partial, utterances)
        write_lines(partial / STAMP, [_contents(partial)])


@contextmanager
def keeping_stamps(work: Workdir) -> Iterator[None]:
    """Changes to stage 1's data dirs within the block are not taken for the user's own, and so not backed up."""
    untouched = [
        folder for name in SETS if (folder := work.data / name).exists() and stamp_of(folder) == _contents(folder)
    ]
    yield
    for folder in untouched:
        write_lines(folder / STAMP, [_contents(folder)])


def _contents(folder: Path) -> str:
    return digest(data_dir_digest(folder), sorted(file.name for file in folder.iterdir() if file.name != STAMP))
