"""Importing many recordings: plan each one, choose the speakers' folders, and then cut all the clips."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from espnet_avsr.curation.importing.clip_files import (
    ClipJob,
    ExistingClip,
    existing_clips,
    in_the_way,
    milliseconds,
    remove_unfinished,
    write_clip,
)
from espnet_avsr.curation.importing.clips import Omission, PlannedClip
from espnet_avsr.curation.importing.planning import ImportOptions, loaded, needs_recogniser, plan_clips
from espnet_avsr.curation.importing.recordings import Recording
from espnet_avsr.curation.importing.records import (
    Record,
    read_records,
    record_key,
    scratch_folder,
    write_record,
)
from espnet_avsr.curation.importing.speaker_folders import SpeakerFolders
from espnet_avsr.io.digest import content_digest, digest, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.container import probe
from espnet_avsr.runtime.parallel import cores, parallel_map

_SUFFIX_CHARACTERS = 6  # of its hash, added to the name of a second recording with the same name


@dataclass
class Outcome:
    """What became of one recording. `kept` are its clips that are now in the corpus, `written` of them by this run."""

    recording: Recording
    kept: list[PlannedClip] = field(default_factory=list)
    written: int = 0
    omissions: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    done_before: bool = False
    blocked: bool = False  # by files that are in the corpus already


@dataclass
class _Task:
    recording: Recording
    record: Record
    existing: list[ExistingClip]
    is_planned: bool
    notes: list[str] = field(default_factory=list)


class Importer:
    """`restore_deleted` writes again the clips that were deleted after their recording was imported."""

    def __init__(self, options: ImportOptions, jobs: int, model_jobs: int, restore_deleted: bool) -> None:
        self._options = options
        self._jobs = jobs
        self._model_jobs = model_jobs
        self._restore_deleted = restore_deleted
        self._records = read_records(options.corpus)
        self._existing = existing_clips(options.corpus)
        self._names = {record_key(name): name for name in self._existing}
        self._keys_by_content = {record.content: key for key, record in self._records.items()}
        self._seen: dict[str, Recording] = {}  # in this run, by content

    def run(self, recordings: Sequence[Recording]) -> Iterator[Outcome | UserError]:
        """A result for each recording. One that fails does not stop the others."""
        tasks = []
        for recording in recordings:
            try:
                found = self._task(recording)
            except UserError as error:
                yield error
                continue
            if isinstance(found, Outcome):
                yield found
            else:
                tasks.append(found)
        yield from self._plan([task for task in tasks if not task.is_planned])
        yield from self._cut([task for task in tasks if task.is_planned])

    def _task(self, recording: Recording) -> _Task | Outcome:
        """The work that is left to do, or the outcome if there is none."""
        probe(recording.path)
        made_from = self._made_from(recording)
        state = list(file_state(recording.path) or ())
        earlier = self._records.get(record_key(recording.name))
        content = earlier.content if earlier and earlier.file_state == state else content_digest(recording.path)
        if (twin := self._seen.setdefault(content, recording)) is not recording:
            return Outcome(recording, notes=[f"it is a copy of {shown(twin.path)}"], done_before=True)
        recording = replace(recording, name=self._free_name(recording.name, content))
        earlier = self._records.get(record_key(recording.name))
        existing = self._existing.get(recording.name, [])
        if earlier is None and self._options.speaker:
            # Clips of this name that we have no record of, in another speaker's folder, are of another recording.
            existing = [clip for clip in existing if clip.files[0].parent.name == self._options.speaker]
        if earlier and earlier.made_from == made_from:
            if not earlier.finished:
                return _Task(recording, earlier, existing, is_planned=True)
            starts = {milliseconds(clip.start) for clip in existing if clip.media and clip.transcripts}
            kept = [clip for clip in earlier.clips if milliseconds(clip.start) in starts]
            deleted = len(earlier.clips) - len(kept)
            if not (self._restore_deleted and (deleted or not kept)):
                notes = [f"{deleted} of its clips were deleted; import it by its own name to restore them"]
                return Outcome(recording, kept, 0, earlier.omissions, notes if deleted else [], done_before=True)
        self._records[record_key(recording.name)] = record = Record(content, state, made_from)
        return _Task(recording, record, existing, is_planned=False)

    def _made_from(self, recording: Recording) -> str:
        options = self._options
        model = (options.recognizer.digest, options.min_confidence) if needs_recogniser(recording) else None
        if recording.transcript and not recording.transcript.is_file():
            raise UserError(f"{shown(recording.transcript)} does not exist")
        return digest(recording.transcript and content_digest(recording.transcript), model, options.speaker)

    def _free_name(self, name: str, content: str) -> str:
        """A recording that was renamed keeps the name of its clips, and two recordings never share one."""
        if (key := self._keys_by_content.get(content)) in self._names:
            return self._names[key]
        earlier = self._records.get(record_key(name))
        return name if earlier is None or earlier.content == content else f"{name}-{content[:_SUFFIX_CHARACTERS]}"

    def _plan(self, tasks: list[_Task]) -> Iterator[UserError]:
        """Each plan is stored as soon as it is made, so a run that is stopped does not recognise it again."""
        corpus = self._options.corpus
        folders = SpeakerFolders(corpus) if tasks and not self._options.speaker else None
        uses_model = not self._options.speaker or any(needs_recogniser(task.recording) for task in tasks)
        jobs = max(1, min(self._model_jobs if uses_model else 1, len(tasks)))
        plan = partial(_plan_in_worker, options=self._options, threads=max(1, cores() // jobs) if jobs > 1 else None)
        results = parallel_map(plan, [task.recording for task in tasks], jobs, "reading recordings")
        try:
            for task, result in zip(tasks, results, strict=True):
                if isinstance(result, UserError):
                    name = shown(task.recording.path)
                    yield result if name in str(result) or len(tasks) == 1 else UserError(f"{name}: {result}")
                    continue
                clips, omissions = result
                if folders:
                    clips, task.notes = folders.placed(task.recording.path, task.record.content, clips)
                task.record = replace(task.record, clips=clips, omissions=omissions)
                task.is_planned = True
                write_record(corpus, task.recording.name, task.record)
        finally:
            loaded.cache_clear()

    def _cut(self, tasks: list[_Task]) -> Iterator[Outcome]:
        outcomes = [Outcome(task.recording, omissions=list(task.record.omissions), notes=task.notes) for task in tasks]
        jobs = [self._clip_jobs(task, outcome) for task, outcome in zip(tasks, outcomes, strict=True)]
        results = parallel_map(write_clip, [job for own in jobs for job in own], self._jobs, "cutting clips", chunk=4)
        for task, outcome, own in zip(tasks, outcomes, jobs, strict=True):
            scratch = scratch_folder(self._options.corpus, task.recording.name)
            for job, result in zip(own, islice(results, len(own)), strict=True):
                if isinstance(result, UserError):
                    outcome.omissions.append(Omission.of(job.clip, str(result)))
                else:
                    outcome.kept.append(job.clip)
                    outcome.written += 1
                    outcome.notes += [note for note in result if note not in outcome.notes]
            shutil.rmtree(scratch, ignore_errors=True)
            is_whole = len(outcome.kept) == len(task.record.clips)
            record = replace(task.record, made_from=task.record.made_from if is_whole else None)
            write_record(self._options.corpus, task.recording.name, record.as_finished())
            yield outcome

    def _clip_jobs(self, task: _Task, outcome: Outcome) -> list[ClipJob]:
        """The clips that are not in the corpus yet. The others go into `outcome`."""
        corpus = self._options.corpus
        scratch = scratch_folder(corpus, task.recording.name)
        shutil.rmtree(scratch, ignore_errors=True)
        existing = remove_unfinished(task.existing)
        jobs = []
        for clip in task.record.clips:
            other = in_the_way(clip, existing)
            if other is None:
                jobs.append(ClipJob(task.recording.path.absolute(), task.recording.name, clip, corpus, scratch))
            elif other.has_words_of(clip):
                outcome.kept.append(clip)
            else:
                file = other.transcripts[0] if other.transcripts else other.media[0]
                reason = f"{shown(file)} is there already, and is kept: delete that clip to import this one"
                outcome.omissions.append(Omission.of(clip, reason))
                outcome.blocked = True
        return jobs


def _plan_in_worker(
    recording: Recording, options: ImportOptions, threads: int | None
) -> tuple[list[PlannedClip], list[Omission]]:
    if threads:
        import torch

        torch.set_num_threads(threads)
    return plan_clips(recording, options)
