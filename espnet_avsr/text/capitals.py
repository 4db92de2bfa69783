"""Removes capitals that follow a comma and belong to no name.

They appear where two decisions disagree on whether a sentence has ended: a recogniser ends one segment with a comma and
starts the next with a capital, or a punctuation model chooses a word's case apart from the mark before it.
"""

import re
from collections.abc import Collection, Sequence

from espnet_avsr.text.sentence_ends import ends_sentence, is_title

_NEVER_NAMES = frozenset(
    """
    a an the and but or nor so yet for as if then than that this these those there here when where while which who whom
    whose what why how because though although since until he she it we you they his her its our your their my not no
    in on at by to of from with without is was are were
    и а но или да же не ни что чтобы как когда где если то так это этот эта эти тот потому поэтому хотя пока который
    которая которое которые он она оно они мы вы ты я его ее её их в во на с со к по за из от до у о для при
    ал және бірақ немесе әлде себебі өйткені сондықтан сонда сосын содан сонымен егер яғни тіпті алайда дегенмен бұл осы
    сол ол олар оны оның оған онда мен біз сен сіз менің біздің енді әрі деп деді дейді мысалы бір әр өз
    """.split()  # noqa: SIM905
)
_LETTERS = re.compile(r"[^\W\d_]+")
_ENGLISH_I = re.compile(r"I(?:['’]\w+)?\W*")


def without_stray_capitals(words: Sequence[str], segment_starts: Collection[int] = ()) -> list[str]:
    """A capital after a comma becomes a small letter if the word is known to be no name.

    `segment_starts` are the places of words that were recognised without the words before them, so that their capital
    tells nothing. If nothing else tells whether such a word is a name, the comma becomes a full stop.
    """
    names, common_words = _names_and_common_words(words, segment_starts)
    result = list(words)
    for place in range(1, len(words)):
        word = words[place]
        if not (words[place - 1].endswith(",") and _is_capitalised(word)) or _ENGLISH_I.fullmatch(word):
            continue
        key = _key(word)
        if key in _NEVER_NAMES or (key in common_words and key not in names):
            result[place] = word[0].lower() + word[1:]
        elif place in segment_starts and key not in names:
            result[place - 1] = result[place - 1].removesuffix(",") + "."
    return result


def _names_and_common_words(words: Sequence[str], segment_starts: Collection[int]) -> tuple[set[str], set[str]]:
    """The words that have a capital in the middle of a clause, and the words that have none."""
    names = set()
    for place in range(1, len(words)):
        starts_clause = place in segment_starts or words[place - 1].endswith(",") or ends_sentence(words[place - 1])
        if _is_capitalised(words[place]) and not starts_clause:
            names.add(_key(words[place]))
    return names, {_key(word) for word in words if word.islower()}


def _is_capitalised(word: str) -> bool:
    """Not an acronym, a title such as "Mr.", or the first word of a quotation."""
    return word[:1].isupper() and not is_title(word) and not any(map(str.isupper, word[1:]))


def _key(word: str) -> str:
    letters = _LETTERS.search(word)
    return letters[0].lower() if letters else ""
