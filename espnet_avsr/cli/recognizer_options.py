"""The options that choose and set up a recogniser, for every command that loads one."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.cli.parser import Parser
from espnet_avsr.io.digest import digest, remembered_digest
from espnet_avsr.models.published import PUBLISHED

if TYPE_CHECKING:
    from espnet_avsr.transcribe.recognizer import Recognizer

# The options that can change the words. Each is a keyword of `Recognizer.load` too.
_NAMES = ("model", "lang", "lm", "lexicon", "punctuation", "digits", "hotwords", "inference_config", "inference_args")


def add_recognizer_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--model", default=PUBLISHED, help=f"an exp/asr_<tag> folder, pack, export or hub name (default: {PUBLISHED})")
    add("--lang", type=str.lower, help="kk (the default), ru or rukk; for Whisper also any other code, or auto")
    add("--lm", help="a word n-gram, ARPA or KenLM's binary; 'none' turns off the model's own")
    add("--lexicon", help="its words, with or without spellings; a binary model needs them")
    add("--punctuation", help="a model of 'punctuate train', to add marks and capitals")
    add("--digits", action="store_true", help="write Kazakh and Russian numbers as digits")
    add("--hotwords", metavar="FILE", help="names and terms to prefer, one on each line")
    add("--inference_config", help="the search, as for stage 12")
    add("--inference_args", default="", help='changes to it, such as "--beam_size 5"')
    parser.add_device()


def load_recognizer(args: argparse.Namespace) -> "Recognizer":
    from espnet_avsr.transcribe.recognizer import Recognizer

    return Recognizer.load(device=args.device, **{name: getattr(args, name) for name in _NAMES})


def recognizer_digest(args: argparse.Namespace) -> str:
    """A hash of the options, in which a file or a folder counts by its content."""
    values = {name: getattr(args, name) for name in _NAMES}
    return digest({name: value if name == "lang" else _content_of(value) for name, value in values.items()})


def _content_of(value: Any) -> Any:
    if not (value and isinstance(value, str | Path)):
        return value
    path = Path(value).expanduser()
    if not os.path.lexists(path):
        return value
    subfolders = sorted(folder for folder in path.rglob("[!.]*") if folder.is_dir())
    return [remembered_digest(each) for each in (path, *subfolders)]
