"""Kazakh transcripts that were once saved in Windows-1251, which turns ә, ғ, қ, ң, ө, ұ, ү and һ into `?`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from espnet_avsr.corpus.utterance import LeftOut, Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown

_KAZAKH_LETTER = re.compile("[әғқңөұүһ]", re.IGNORECASE)
_LOWER = "[а-яёі]"
_UPPER = "[А-ЯЁІ]"
# At the start of a word, before a comma or a full stop, or as Unicode's replacement character.
_NEVER_A_QUESTION = re.compile(rf"(?:^|[(«—-])\?+(?:{_LOWER}|{_UPPER}{{2}})|{_LOWER}\?+(?:,|\.(?!\.))|\ufffd")
# These could also be a question with no space after it.
_INSIDE_A_WORD = re.compile(rf"{_LOWER}\?+{_LOWER}|{_UPPER}\?+(?:{_UPPER}|{_LOWER})")
_AFTER_FIRST_LETTER = re.compile(rf"\b(?:{_LOWER}|{_UPPER})\?+{_LOWER}")


class Typed(NamedTuple):
    text: str
    speaker: str
    location: str  # for the message


def lost_letters(transcripts: Mapping[str, Typed]) -> LeftOut:
    """The Kazakh transcripts that have lost letters, by utterance id.

    A `?` at the end of a word, as in `жо?`, may be a real question mark. It counts as a lost letter only in a text with
    none of the eight letters, by a speaker who has another transcript that has surely lost some.
    """
    evidence = {key: f"'{word}'" for key, typed in transcripts.items() if (word := _damaged_word(typed.text))}
    speakers = {transcripts[key].speaker for key in evidence}
    for key, typed in transcripts.items():
        if typed.speaker in speakers and "?" in typed.text and not _KAZAKH_LETTER.search(typed.text):
            evidence.setdefault(key, "it seems: it has a '?', like this speaker's other damaged transcripts")
    fix = "it was saved in Windows-1251; type the letters again, and save it as UTF-8"
    return {
        key: UserError(f"{transcripts[key].location} has lost Kazakh letters ({sign}): {fix}", "lost_letters")
        for key, sign in evidence.items()
    }


def lost_letters_in_data_dir(folder: Path, utterances: Sequence[Utterance], lang: str) -> LeftOut:
    table = shown(folder / "text")
    return lost_letters({u.id: Typed(u.text, u.speaker, f"{u.id} in {table}") for u in utterances if lang == "kk"})


def _damaged_word(text: str) -> str | None:
    if "?" not in text and "\ufffd" not in text:
        return None
    inside = _AFTER_FIRST_LETTER if _KAZAKH_LETTER.search(text) else _INSIDE_A_WORD
    return next((word for word in text.split() if _NEVER_A_QUESTION.search(word) or inside.search(word)), None)
