"""What the model predicts for each spoken word: its letter case, and the punctuation mark after it."""

import re
from collections.abc import Sequence
from itertools import product

from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.sentence_ends import is_abbreviation

LOWER = "a"
CAPITALISED = "A"
UPPER = "U"
MARKS = {",": "comma", ".": "full stop", "?": "question mark"}
SENTENCE_END_MARKS = ".?!…"
# A label is a case followed by a mark or by nothing, such as "A," or "a". Models store this list.
LABELS = [case + mark for case, mark in product((LOWER, CAPITALISED, UPPER), ["", *MARKS])]

type LabelledWords = list[tuple[str, str]]  # (spoken word, label)

_HESITATION = re.compile(r"\((?:[аәеиоөуыіэ]+м*|м+)\)", re.IGNORECASE)
# Not a mark within a number, and not the dot of an initial or of an abbreviation such as т.б.
_PUNCTUATION = re.compile(r"((?:[?!…;]|,(?!\d)|(?<!\d),|(?<!\b[^\W\d])\.(?!\w))+)")


def case_of(label: str) -> str:
    return label[0]


def mark_of(label: str) -> str:
    return label[1:]


def labelled(sentence: str, lang: str) -> LabelledWords:
    """A written sentence as it is spoken. An exclamation mark counts as a full stop, and a semicolon as a comma."""
    parts = _PUNCTUATION.split(_HESITATION.sub(" ", sentence))
    words: list[str] = []
    labels: list[str] = []
    for phrase, punctuation in zip(parts[::2], [*parts[1::2], ""], strict=True):
        as_typed = {word.lower().replace("ё", "е"): word for word in re.findall(r"[^\W\d_]+", phrase)}
        for word in normalize(phrase, lang).split():
            words.append(word)
            labels.append(_case_of_word(as_typed.get(word, word)))
        if labels and punctuation and mark_of(labels[-1]) in ("", ","):
            labels[-1] = case_of(labels[-1]) + _mark_for(punctuation)
    return list(zip(words, as_sentences(labels), strict=True))


def as_sentences(labels: Sequence[str]) -> list[str]:
    """Makes the text end a sentence, and each sentence start with a capital."""
    result = []
    starts_sentence = True
    for label in labels:
        result.append(label.replace(LOWER, CAPITALISED) if starts_sentence else label)
        starts_sentence = label[-1] in SENTENCE_END_MARKS
    if not starts_sentence:
        result[-1] = case_of(result[-1]) + "."
    return result


def with_own_mark(word: str, label: str) -> str:
    """A word that already ends in a mark keeps it, so that mark decides whether a sentence ends there."""
    if word[-1] in ",;:":
        return case_of(label) + ","
    if word[-1] in SENTENCE_END_MARKS:
        return case_of(label) + ("," if is_abbreviation(word) else ".")
    return label


def written(word: str, label: str) -> str:
    """The word with the label's capitals and mark. Nothing else in it changes."""
    first_letter = re.search(r"[^\W_]", word)
    if not first_letter:
        return word
    end = {LOWER: first_letter.start(), CAPITALISED: first_letter.end(), UPPER: len(word)}[case_of(label)]
    cased = word[:end].upper() + word[end:]
    if cased.lower() != word.lower():  # ß would become SS
        cased = word
    return cased if word[-1] in f"{SENTENCE_END_MARKS},;:" else cased + mark_of(label)


def _case_of_word(word: str) -> str:
    if len(word) > 1 and word.isupper():
        return UPPER
    return CAPITALISED if word[0].isupper() else LOWER


def _mark_for(punctuation: str) -> str:
    if "?" in punctuation:
        return "?"
    return "," if punctuation[-1] in ",;" else "."
