"""Following a split through renames. Recordings are known by their content, so a held-out one stays held out.

That covers a corpus folder that was renamed, moved or copied, and a speaker's folder or a file that was renamed.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.sets import SETS
from espnet_avsr.corpus.split import Split, extend_split, read_split, still_valid
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest, sampled_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.recipe.corpus_record import CorpusRecord, Recording
from espnet_avsr.recipe.erased import is_marked
from espnet_avsr.recipe.workdir import Workdir
from espnet_avsr.runtime.parallel import map_or_raise

_SAME_CORPUS_SHARE = 0.5  # more than this share of the smaller corpus's recordings must be in the other
_SAME_DURATION_SECONDS = 0.1


@dataclass(frozen=True)
class History:
    """What the work folder knows about a corpus's utterances, under the ids that they have now."""

    source: CorpusRecord  # this corpus's own record, or that of the same corpus at another path
    utterances: list[Utterance]  # without those that were erased
    recordings: dict[str, Recording]  # these utterances', and those that are missing for now
    own_sets: Split
    lines: dict[str, str]  # the lines of the split file that still hold

    @classmethod
    def find(
        cls, work: Workdir, record: CorpusRecord, utterances: Sequence[Utterance], own_sets: Split, by: str, jobs: int
    ) -> "History":
        contents = map_or_raise(_content, utterances, jobs, "recognising the recordings", chunk=2000)
        now = {u.id: Recording(content, own_sets.get(u.id)) for u, content in zip(utterances, contents, strict=True)}
        source, earlier = _earlier_recordings(work, record, utterances, now)
        lines = read_split(source.split_file(by))
        renames = _renames(earlier, now)
        lines = _under_new_ids(lines, renames)
        earlier = _under_new_ids(earlier, renames)
        erased = source.erased.read()
        kept = [u for u in utterances if not is_marked(erased, u.speaker, u.id)]
        earlier_own_sets = {key: recording.own_set for key, recording in earlier.items() if recording.own_set}
        lines = still_valid(lines, kept, own_sets, earlier_own_sets, by)
        return cls(source, kept, earlier | {u.id: now[u.id] for u in kept}, own_sets, lines)

    def split(self, by: str) -> dict[str, str]:
        return extend_split(self.utterances, {**self.own_sets, **self.lines}, by)

    def lines_to_record(self, split: Split) -> dict[str, str]:
        """The new split file. What follows from the corpus itself is not in it, so it follows the corpus's changes."""
        lines = dict(self.lines)
        for utterance in self.utterances:
            name = split[utterance.id]
            if name == self.own_sets.get(utterance.id):
                lines.pop(utterance.id, None)
            elif name == "train" or not utterance.machine_made:
                lines[utterance.id] = name
            elif lines.get(utterance.id) == "train":  # its speaker has just been drawn
                del lines[utterance.id]
        return lines


def is_same_corpus(first: Mapping[str, Recording], second: Mapping[str, Recording]) -> bool:
    first_contents, second_contents = ({recording.content for recording in each.values()} for each in (first, second))
    return len(first_contents & second_contents) > _SAME_CORPUS_SHARE * min(len(first_contents), len(second_contents))


def _content(utterance: Utterance) -> str:
    return digest(sampled_digest(_file(utterance)), astuple(utterance.source.span))


def _file(utterance: Utterance) -> Path:
    return Path(utterance.source.picture or utterance.source.sound or "")


def _earlier_recordings(
    work: Workdir, record: CorpusRecord, utterances: Sequence[Utterance], now: Mapping[str, Recording]
) -> tuple[CorpusRecord, dict[str, Recording]]:
    last_read = work.corpus_record()
    if record.facts() or (record.split_files() and record != last_read):
        return record, record.recordings() or dict(now)
    for other in [last_read, *CorpusRecord.all_in(work.data)]:
        if other.facts():
            recordings = other.recordings()
        else:
            recordings = _recordings_in_data_dirs(work, other, record, utterances, now)
        if other == record or (other.corpus and is_same_corpus(recordings, now)):
            return other, recordings
    return record, {}


def _recordings_in_data_dirs(
    work: Workdir,
    last_read: CorpusRecord,
    record: CorpusRecord,
    utterances: Sequence[Utterance],
    now: Mapping[str, Recording],
) -> dict[str, Recording]:
    """Version 0.2.0 kept no hashes. Its data dirs tell a recording by its place in the corpus, words and duration."""
    if not last_read.split_files():
        return {}
    try:
        listed = [u for name in SETS for u in read_data_dir(work.data / name, work.root)]
    except UserError:  # deleted or edited by hand
        return dict(now) if last_read == record else {}
    by_place = {str(_file(u)).removeprefix(str(record.root)): u for u in utterances}
    recordings = {}
    for old in listed:
        new = by_place.get(str(_file(old)).removeprefix(str(last_read.root)))
        is_same = new is not None and (last_read == record or _look_alike(old, new))
        recordings[old.id] = now[new.id] if new and is_same else Recording(digest("unknown", old.id), None)
    return recordings


def _look_alike(old: Utterance, new: Utterance) -> bool:
    return old.text == new.text and abs((old.seconds or 0) - (new.seconds or 0)) < _SAME_DURATION_SECONDS


def _renames(earlier: Mapping[str, Recording], now: Mapping[str, Recording]) -> dict[str, str]:
    """From the old id to the new one, for each recording that has left one id and appeared under another."""
    left = defaultdict(list)
    for key, recording in earlier.items():
        if key not in now or now[key].content != recording.content:
            left[recording.content].append(key)
    renames = {}
    for key, recording in now.items():
        if left[recording.content] and (key not in earlier or earlier[key].content != recording.content):
            renames[left[recording.content].pop(0)] = key
    return renames


def _under_new_ids[T](table: Mapping[str, T], renames: Mapping[str, str]) -> dict[str, T]:
    changed = {*renames, *renames.values()}
    unchanged = {key: value for key, value in table.items() if key not in changed}
    return unchanged | {new: table[old] for old, new in renames.items() if old in table}
