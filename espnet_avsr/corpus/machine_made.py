"""The mark on a transcript that a recogniser wrote. Such a transcript is no reference, so it only ever goes to train.

The mark is a file `<name>.machine` beside `<name>.txt`. It holds a hash of the words, so it lapses when a person
changes a word. Changing only capitals, punctuation or line ends does not count as a correction.
"""

import re
import unicodedata
from pathlib import Path

from espnet_avsr.io.digest import digest
from espnet_avsr.io.files import read_text, write_lines

MARK_SUFFIX = ".machine"
_EXPLANATION = "A recogniser wrote this clip's transcript. Correct it, or delete this file if it is right."
_HASH_LINE = re.compile(r"^words (\w+)$", re.MULTILINE)


def mark_machine_made(transcript: Path, text: str) -> None:
    """Marks the file `transcript`, which is to hold `text`. Call it first, so that a kill leaves no unmarked text."""
    write_lines(transcript.with_suffix(MARK_SUFFIX), [_EXPLANATION, f"words {_words_digest(text)}"])


def mark_applies(mark: Path, text: str) -> bool:
    """Whether `text` is still what the recogniser wrote. A mark that was made by hand, with no hash, always applies."""
    recorded = _HASH_LINE.search(read_text(mark))
    return recorded is None or recorded[1] == _words_digest(text)


def _words_digest(text: str) -> str:
    return digest(re.findall(r"\w+", unicodedata.normalize("NFC", text).lower()))
