"""`espnet-avsr transcribe`"""

import argparse
import errno
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.cli.parser import Parser, report, require_distinct_outputs, require_writable
from espnet_avsr.cli.recognizer_options import add_recognizer_options, load_recognizer, recognizer_digest
from espnet_avsr.io.digest import digests_kept_in, remembered_digest
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.io.ownership import RECORDS, NotOurs, is_current, may_replace
from espnet_avsr.io.progress import counted, meter
from espnet_avsr.transcribe.batch import Job, find_recordings

if TYPE_CHECKING:
    from espnet_avsr.transcribe.transcript import Transcript

_FORMATS = ("txt", "json", "srt", "vtt", "ctm", "html")
_OVERWRITE_HINT = "give --overwrite to replace it, or another --out"


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE|DIR", type=Path, nargs="+", help="sound or video of any length, or folders of it")
    add("--out", type=Path, help="write <stem>.<format> here (default: txt and json are printed; others go here)")
    add("--format", type=_formats, default=["txt"], help=f"{', '.join(_FORMATS)}, several with commas, or all")
    add("--overwrite", action="store_true", help="also replace outputs that a person has made or changed")
    add("--speakers", metavar="auto|N", type=_speakers, help="label who speaks: their number, or auto to find it")
    add_recognizer_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.speakers is not None:
        from espnet_avsr.transcribe.speakers import checked_count

        checked_count(args.speakers)  # refuse once, and before the model is loaded
    batch = find_recordings(args.files)
    only_prints = args.out is None and args.format in (["txt"], ["json"])
    out = None if only_prints else args.out or Path()
    if out:
        require_distinct_outputs([(job.recording, job.output(out, name)) for job in batch.jobs for name in args.format])
        for folder in {out / job.name.parent for job in batch.jobs}:
            require_writable(folder)
    for error in batch.errors:
        report(error)
    _report_other_files(batch.other_files)
    run = _Run(args, out, prints_names=len(batch.jobs) > 1 or any(job.is_from_folder for job in batch.jobs))
    with ExitStack() as stack:
        if out and any(job.is_from_folder for job in batch.jobs):
            # With their digests stored, a later run can pass over finished recordings without reading them.
            (out / RECORDS).mkdir(parents=True, exist_ok=True)
            stack.enter_context(digests_kept_in(out / RECORDS / "digests"))
        run.transcribe(batch.jobs)
    if run.done_before:
        print(f"skipped {counted(run.done_before, 'recording')} that an earlier run finished", file=sys.stderr)
    return USER_ERROR_STATUS if batch.errors or run.has_failed else 0


@dataclass(frozen=True)
class _Task:
    """A job that has work left: the outputs that may be written, and what they will be made from."""

    job: Job
    outputs: list[Path]
    made_from: tuple[str, str] | None


class _Run:
    """Transcribes recordings in their order. The model is loaded when the first of them needs it."""

    _show_progress: Callable[[float, float], None]  # the meter of the recording whose transcript is awaited

    def __init__(self, args: argparse.Namespace, out: Path | None, prints_names: bool) -> None:
        self._args = args
        self._out = out
        self._prints_names = prints_names
        self.has_failed = False
        self.done_before = 0

    @cached_property
    def _settings(self) -> str:
        settings = recognizer_digest(self._args)
        return f"{settings}, speakers: {self._args.speakers}" if self._args.speakers else settings

    def transcribe(self, jobs: Sequence[Job]) -> None:
        tasks, tasks_to_read = tee(self._tasks(jobs))
        results = None
        for task in tasks:
            if results is None:
                results = self._results(each.job.recording for each in tasks_to_read)
            with meter(task.job.recording.name, " s") as self._show_progress:
                result = next(results)
            with self._reporting_failure(task.job):
                if isinstance(result, UserError):
                    raise result
                written = [path for path in task.outputs if self._write(result, path, task)]
                self._print(result, task.job)
                if written:
                    print(f"wrote {', '.join(map(shown, written))}", file=sys.stderr)

    def _tasks(self, jobs: Sequence[Job]) -> Iterator[_Task]:
        for job in jobs:
            has_work = False
            with self._reporting_failure(job):
                task = _Task(job, self._replaceable_outputs(job), self._made_from(job))
                has_work = self._has_work(task.outputs, task.made_from)
            if has_work:
                yield task

    def _results(self, recordings: Iterable[Path]) -> Iterator["Transcript | UserError"]:
        """A model that cannot be loaded ends the whole run."""

        def on_progress(done: float, total: float) -> None:
            self._show_progress(done, total)

        recognizer = load_recognizer(self._args)
        return recognizer.transcribe_many(recordings, speakers=self._args.speakers, on_progress=on_progress)

    @contextmanager
    def _reporting_failure(self, job: Job) -> Iterator[None]:
        """A fault of one recording or of its outputs does not stop the others."""
        try:
            yield
        except UserError as error:
            report(error)
            self.has_failed = True
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EPIPE):  # the others would fail too
                raise
            report(UserError(f"{job.recording} was not transcribed: {error.strerror} ({error.filename})"))
            self.has_failed = True

    def _has_work(self, outputs: Sequence[Path], made_from: object) -> bool:
        if self._out and not outputs:
            return False
        if made_from and not self._args.overwrite and all(is_current(path, made_from) for path in outputs):
            self.done_before += 1
            return False
        return True

    def _replaceable_outputs(self, job: Job) -> list[Path]:
        outputs = []
        for path in [job.output(self._out, name) for name in self._args.format] if self._out else []:
            if self._args.overwrite or may_replace(path):
                outputs.append(path)
            else:
                self._report_kept(path, job)
        return outputs

    def _made_from(self, job: Job) -> tuple[str, str] | None:
        """What the outputs depend on, if a later run may skip this recording. One that is named is never skipped."""
        if not (self._out and job.is_from_folder and job.recording.is_file()):
            return None
        return remembered_digest(job.recording), self._settings

    def _write(self, transcript: "Transcript", path: Path, task: _Task) -> bool:
        from espnet_avsr.transcribe.saving import save

        try:
            save(transcript, path, path.suffix.removeprefix("."), self._args.overwrite, task.made_from)
        except NotOurs as error:  # it was saved during the work
            self._report_kept(error.path, task.job)
            return False
        for preview in (path.with_suffix(".preview.mp4"), path.with_suffix(".preview.flac")):
            if path.suffix == ".html" and not may_replace(preview):
                print(NotOurs(preview, "the page does not use it"), file=sys.stderr)
        return True

    def _report_kept(self, path: Path, job: Job) -> None:
        """In a folder, corrected captions are finished work. For a named file, they prevent what was asked for."""
        error = NotOurs(path, _OVERWRITE_HINT)
        if job.is_from_folder:
            print(error, file=sys.stderr)
        else:
            report(error)
            self.has_failed = True

    def _print(self, transcript: "Transcript", job: Job) -> None:
        if transcript.note:
            print(f"{job.recording}: {transcript.note}", file=sys.stderr)
        if self._args.format == ["json"]:
            print(transcript.render("json"), end="", flush=True)
        elif self._prints_names:
            print(f"{job.recording}\t{transcript.text}", flush=True)
        else:
            print(transcript.text, flush=True)


def _report_other_files(files: Sequence[Path]) -> None:
    """Transcripts and captions are expected among recordings. Any other file may be a recording with a rare suffix."""
    suffixes = Counter(file.suffix.lower() for file in files if file.suffix.lower().removeprefix(".") not in _FORMATS)
    if suffixes:
        kinds = ", ".join(suffix or "no suffix" for suffix, _ in suffixes.most_common(5))
        count = counted(suffixes.total(), "file")
        print(f"passed over {count} ({kinds}): if one is a recording, give it by name", file=sys.stderr)


def _formats(text: str) -> list[str]:
    names = list(_FORMATS) if text.lower() == "all" else list(dict.fromkeys(text.lower().replace(",", " ").split()))
    for name in names or [text]:
        if name not in _FORMATS:
            raise argparse.ArgumentTypeError(f"there is no format {name}{suggestion(name, _FORMATS)}")
    return names


def _speakers(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()
