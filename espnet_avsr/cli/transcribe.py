"""`espnet-avsr transcribe`"""

import argparse
import sys
from pathlib import Path

from espnet_avsr.cli.parser import Parser, outputs_for, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError, suggestion
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.progress import meter
from espnet_avsr.models.published import PUBLISHED

_FORMATS = ("txt", "json", "srt", "vtt", "ctm", "html")


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", type=Path, nargs="+", help="sound or video, of any length")
    add("--model", default=PUBLISHED, help=f"an exp/asr_<tag> folder, pack, export or hub name (default: {PUBLISHED})")
    add("--out", type=Path, help="write <stem>.<format> here (default: txt and json are printed; others go here)")
    add("--format", type=_formats, default=["txt"], help=f"{', '.join(_FORMATS)}, several with commas, or all")
    add("--lang", type=str.lower, help="of a published release (kk, ru or rukk), or for Whisper (default: kk)")
    add("--lm", help="a word n-gram, ARPA or KenLM's binary; 'none' turns off the model's own")
    add("--lexicon", help="its words, with or without spellings; a binary model needs them")
    add("--punctuation", help="a model of 'punctuate train', to add marks and capitals")
    add("--digits", action="store_true", help="write Kazakh and Russian numbers as digits")
    add("--inference_config", help="the search, as for stage 12")
    add("--inference_args", default="", help='changes to it, such as "--beam_size 5"')


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.transcribe.formats import WRITERS
    from espnet_avsr.transcribe.page import write_page
    from espnet_avsr.transcribe.recognizer import Recognizer

    out = args.out or (None if args.format in (["txt"], ["json"]) else Path())
    outputs = {form: outputs_for(args.files, out, f".{form}") for form in args.format} if out else {}
    for form, paths in outputs.items():
        for file, output in paths.items():
            # Beside a recording, such a file is its reference, or captions that somebody has corrected.
            if form in ("txt", "srt", "vtt") and output.exists() and output.parent.resolve() == file.parent.resolve():
                raise UserError(f"{shown(output)} may be the transcript of {file}: delete it, or give another --out")
    options = ("lang", "lm", "lexicon", "punctuation", "digits", "inference_config", "inference_args")
    recognizer, status = Recognizer.load(args.model, **{name: getattr(args, name) for name in options}), 0
    files = list(dict.fromkeys(next(iter(outputs.values()), args.files)))
    for file in files:
        try:
            with meter(file.name, " s") as on_progress:
                transcript = recognizer.transcribe(file, on_progress=on_progress)
            for form, paths in outputs.items():
                if form == "html":
                    write_page(transcript, file, paths[file])
                else:
                    write_lines(paths[file], WRITERS[form](transcript, file))
        except UserError as error:
            report(error)
            status = USER_ERROR_STATUS
            continue
        if transcript.note:
            print(f"{file}: {transcript.note}", file=sys.stderr)
        named = f"{file}\t{transcript.text}" if len(files) > 1 else transcript.text
        print(next(WRITERS["json"](transcript, file)) if args.format == ["json"] else named, flush=True)
        if outputs:
            print(f"wrote {', '.join(shown(paths[file]) for paths in outputs.values())}", file=sys.stderr)
    return status


def _formats(text: str) -> list[str]:
    names = list(_FORMATS) if text.lower() == "all" else list(dict.fromkeys(text.lower().replace(",", " ").split()))
    for name in names or [text]:
        if name not in _FORMATS:
            raise argparse.ArgumentTypeError(f"there is no format {name}{suggestion(name, _FORMATS)}")
    return names
