"""`espnet-avsr corpus import`"""

import argparse
import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.cli.parser import Parser, at_least, report, require_writable
from espnet_avsr.cli.recognizer_options import add_recognizer_options, load_recognizer, recognizer_digest
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.ownership import NotOurs, may_replace, owned_file
from espnet_avsr.io.progress import counted, duration
from espnet_avsr.io.table_formats import Table
from espnet_avsr.media.file import clock_time
from espnet_avsr.runtime.parallel import cores

if TYPE_CHECKING:
    from espnet_avsr.curation.importing.clips import Omission
    from espnet_avsr.curation.importing.importer import Outcome

_CORES_PER_MODEL = 4  # by default; each copy of a model takes gigabytes
_QUOTED_CHARACTERS = 60


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("recording", metavar="RECORDING|DIR", type=Path, help="a video or sound file, or a folder of them")
    add(
        "transcript",
        metavar="TRANSCRIPT",
        type=Path,
        nargs="?",
        help="subtitles or an untimed text (default: the model's words; in a folder, a file of the recording's name)",
    )
    add("--out", metavar="DIR", type=Path, required=True, help="the corpus to add to")
    add("--speaker", metavar="ID", help="put every clip into this speaker's folder")
    add("--min_confidence", type=_share, help="of a phrase's words, where the model writes them (default: 0.8)")
    add("--report", metavar="FILE", type=Path, help="write what was left out, and why, as CSV")
    add("--nj", type=at_least(1), help=f"processes (default: one for each core, and a model for {_CORES_PER_MODEL})")
    add_recognizer_options(parser)


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.curation.importing.from_recogniser import MIN_CONFIDENCE
    from espnet_avsr.curation.importing.importer import Importer
    from espnet_avsr.curation.importing.planning import ImportOptions, RecognizerChoice
    from espnet_avsr.curation.importing.recordings import list_recordings

    _check_arguments(args)
    listing = list_recordings(args.recording, args.transcript, args.out, args.lang)
    for note in listing.notes:
        print(note, file=sys.stderr)
    errors = list(listing.errors)
    for error in errors:
        report(error)
    min_confidence = MIN_CONFIDENCE if args.min_confidence is None else args.min_confidence
    recognizer = RecognizerChoice(partial(load_recognizer, args), recognizer_digest(args))
    options = ImportOptions(args.out, recognizer, args.lang, args.speaker, min_confidence)
    model_jobs = args.nj or max(1, cores() // _CORES_PER_MODEL)
    importer = Importer(options, args.nj or cores(), model_jobs, restore_deleted=not args.recording.is_dir())
    outcomes = []
    for result in importer.run(listing.recordings):
        if not isinstance(result, UserError):
            outcomes.append(result)
            _print_outcome(result, args.out)
            # Among many recordings with no transcript, some may well have no confident phrase.
            only_filtered = len(listing.recordings) > 1 and not (result.recording.transcript or result.blocked)
            if result.kept or result.done_before or only_filtered:
                continue
            result = _nothing_kept(result)
        errors.append(result)
        report(result)
    if args.report:
        _write_report(args.report, outcomes)
    if not errors and not any(outcome.kept or outcome.done_before for outcome in outcomes):
        raise UserError(f"no clip could be cut from {shown(args.recording)}: check that --model and --lang suit it")
    if len(outcomes) > 1:
        kept = [clip for outcome in outcomes for clip in outcome.kept]
        seconds = sum(clip.end - clip.start for clip in kept)
        print(f"{counted(len(kept), 'utterance')}, {duration(seconds)}, in {shown(args.out)}")
    return USER_ERROR_STATUS if errors else 0


def _check_arguments(args: argparse.Namespace) -> None:
    from espnet_avsr.transcribe.voices import require_voice_encoder

    if args.speaker is not None and (args.speaker != Path(args.speaker).name or args.speaker[:1] in ("", ".")):
        raise UserError(f"--speaker '{args.speaker}' cannot name a folder: leave out slashes and a leading dot")
    if not args.speaker:
        require_voice_encoder()
    if args.report:
        require_writable(args.report.parent)
        if not may_replace(args.report):
            raise NotOurs(args.report, "give another --report")


def _print_outcome(outcome: "Outcome", corpus: Path) -> None:
    name = shown(outcome.recording.path)
    for note in outcome.notes:
        print(f"{name}: {note}", file=sys.stderr)
    if outcome.done_before:
        print(f"{name}: imported before; {counted(len(outcome.kept), 'utterance')} there already")
        return
    for omission in _in_order(outcome.omissions):
        words = textwrap.shorten(omission.text, _QUOTED_CHARACTERS, placeholder=" …")
        quote = f' ("{words}")' if words else ""
        print(f"left out: {_place(outcome, omission)}: {omission.reason}{quote}", file=sys.stderr)
    if not outcome.kept:
        print(f"{name}: no utterances")
        return
    folders = ", ".join(shown(corpus / speaker) for speaker in sorted({str(clip.speaker) for clip in outcome.kept}))
    facts = [f"{counted(len(outcome.kept), 'utterance')} in {folders}", f"{len(outcome.omissions)} left out"]
    if outcome.written < len(outcome.kept):
        facts.append(f"{len(outcome.kept) - outcome.written} there already")
    if unseen := sum(clip.faces == () for clip in outcome.kept):
        facts.append(f"{unseen} with no picture, since no face was seen to speak")
    if any(clip.machine_made for clip in outcome.kept):
        facts.append("the transcripts are machine-made, so they only go to train")
    print(f"{name}: {'; '.join(facts)}", flush=True)


def _nothing_kept(outcome: "Outcome") -> UserError:
    from espnet_avsr.curation.importing.planning import needs_recogniser

    recording = outcome.recording
    if outcome.blocked:
        fix = "other clips of it are there already"
    elif not needs_recogniser(recording):
        fix = "check that the subtitles are its own"
    elif recording.transcript:
        fix = "check that the text is its own, and that --model and --lang suit its language"
    else:
        fix = "check that --model and --lang suit its language, or lower --min_confidence"
    return UserError(f"no clip could be cut from {shown(recording.path)}: {fix}")


def _in_order(omissions: list["Omission"]) -> list["Omission"]:
    """Speech by its time, and then text that has no time by its line."""
    return sorted(omissions, key=lambda omission: (omission.start is None, omission.start or 0, omission.line or 0))


def _place(outcome: "Outcome", omission: "Omission") -> str:
    places = []
    if omission.start is not None and omission.end is not None:
        places.append(f"{shown(outcome.recording.path)} {clock_time(omission.start)}–{clock_time(omission.end)}")
    if omission.line and outcome.recording.transcript:
        places.append(f"{shown(outcome.recording.transcript)}:{omission.line}")
    return ", ".join(places)


def _write_report(file: Path, outcomes: list["Outcome"]) -> None:
    rows = [
        (shown(outcome.recording.path), omission.start, omission.end, omission.line, omission.reason, omission.text)
        for outcome in outcomes
        for omission in _in_order(outcome.omissions)
    ]
    with owned_file(file) as temporary:
        Table(("imported from", "start", "end", "line", "reason", "left out"), rows).write_csv(temporary)


def _share(text: str) -> float:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = -1.0
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, not '{text}'")
    return value
