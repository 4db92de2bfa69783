"""The case and gender that a Russian number takes from its preposition and its noun. pymorphy3 knows the nouns.

Cases have num2words' letters: nominative, genitive, dative, accusative, instrumental and prepositional.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

CASES = "ngdaip"
PLURAL = "plural"  # stands in the place of a gender, since plural forms have none

_PYMORPHY_CASES = {"n": "nomn", "g": "gent", "d": "datv", "a": "accs", "i": "ablt", "p": "loct"}
_CASE_LETTERS = {name: letter for letter, name in _PYMORPHY_CASES.items()} | {"gen2": "g", "loc2": "p", "acc2": "a"}
_GENDER_LETTERS = {"femn": "f", "neut": "n"}

# The cases that each word allows after it. The first is taken if the noun does not decide.
_PREPOSITIONS = {
    "от до из без для у около более менее свыше больше меньше после против вокруг порядка кроме среди течение"
    " старше младше выше ниже вместо возле начала начале конца конце середины середине": "g",
    "к ко благодаря согласно": "d",
    "с со": "gi",
    "в во на": "ap",
    "за под": "ai",
    "по": "ad",
    "через спустя про": "a",
    "над перед между": "i",
    "о об при": "p",
}
_CASES_AFTER = {word: cases for words, cases in _PREPOSITIONS.items() for word in words.split()}


@dataclass(frozen=True)
class NounForm:
    lemma: str
    case: str
    gender: str  # m, f or n
    is_plural: bool


def cases_after(word: str) -> str:
    """The cases that a preposition allows, or "" for any other word."""
    return _CASES_AFTER.get(word, "")


def noun_forms(words: Sequence[str]) -> list[NounForm]:
    """Each form that the first noun may be in, the likeliest first. Only adjectives may stand before that noun."""
    for word in words:
        analyses = _analyses(word)
        if analyses[0].tag.POS == "NOUN":
            return [_noun_form(each) for each in analyses if each.tag.POS == "NOUN" and each.tag.case in _CASE_LETTERS]
        if analyses[0].tag.POS not in ("ADJF", "PRTF"):
            break
    return []


def inflect(name: str, case: str, is_plural: bool, adjective_is_plural: bool) -> str:
    """A unit's name, such as "квадратный метр" or "километр в час", in another form."""
    head, preposition, rest = name.partition(" в ")
    *adjectives, noun = head.split()
    words = [_inflect_word(word, case, adjective_is_plural) for word in adjectives]
    return " ".join([*words, _inflect_word(noun, case, is_plural)]) + preposition + rest


@cache
def _inflect_word(word: str, case: str, is_plural: bool) -> str:
    dictionary_form = next(each for each in _analyses(word) if each.tag.case == "nomn")
    inflected = dictionary_form.inflect({_PYMORPHY_CASES[case], "plur" if is_plural else "sing"})
    return inflected.word if inflected else word


def _noun_form(analysis: Any) -> NounForm:
    tag = analysis.tag
    gender = _GENDER_LETTERS.get(tag.gender, "m")
    if "Fixd" in tag:  # евро, тенге: every case looks the same, so the noun tells nothing
        return NounForm(analysis.normal_form, "n", "m" if gender == "n" else gender, is_plural=True)
    return NounForm(analysis.normal_form, _CASE_LETTERS[tag.case], gender, tag.number == "plur")


@lru_cache(1 << 14)
def _analyses(word: str) -> list[Any]:
    return _analyzer().parse(word)


@cache
def _analyzer() -> Any:
    import pymorphy3  # only Russian text with numbers needs its dictionary

    return pymorphy3.MorphAnalyzer()
