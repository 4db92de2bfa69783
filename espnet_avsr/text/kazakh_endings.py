"""Kazakh endings on numbers and units. They agree with the last vowel and the last sound of the word."""

import re

# The endings that a number can take, in their order. Each is optional.
ENDING = re.compile(
    r"""(?:[ае]у)?                                              # collective: екеу
    (?:[дтл][ае]ғ?[ае]?н|[дт]еген|[дт][ае]п|[дтл][ыі][қкғг])?             # жүздеген, ондық
    (?:[дтл][ае]р)?                                             # plural
    (?:с?[ыі]|[ыі]?[мң](?:[ыі]з)?)?                             # possessive
    (?:н?[дт][ае](?:[ғг][ыі]|й[ыі]?|н)?|[ндт][ыі]ң?|н[ае]?н?|[ғқгк]?[ае]|[мбп]ен)?  # case
    """,
    re.VERBOSE,
)

_BACK_VOWELS = "аоұыя"
_FRONT_VOWELS = "әеөүіи"
_VOWELS = _BACK_VOWELS + _FRONT_VOWELS
_VOICELESS = "кқпстфшбвгд"  # б, в, г and д are voiceless at the end of a word
_NASALS = "мнң"
_TO_BACK = str.maketrans("еігк", "аығқ")
_TO_FRONT = str.maketrans("аығқ", "еігк")

# How an ending starts; then its first letter after each kind of sound, and after all others.
_FIRST_LETTERS = [
    (re.compile("[ғқгк][ае]$"), {_VOICELESS: "қ"}, "ғ"),
    (re.compile("[дтн][ае]н$"), {_VOICELESS: "т", _NASALS: "н"}, "д"),
    (re.compile("[дтн][ыі]ң$"), {_VOICELESS: "т", _NASALS + _VOWELS: "н"}, "д"),
    (re.compile("[дтн][ыі]$"), {_VOICELESS: "т", _VOWELS: "н"}, "д"),
    (re.compile("[мбп]ен$"), {_VOICELESS: "п", "зж": "б"}, "м"),
    (re.compile("[дтл](?:[ыі][қкғг]|[ае]р)"), {_VOICELESS: "т", _VOWELS + "руй": "л"}, "д"),
    (re.compile("[дт][ае]"), {_VOICELESS: "т"}, "д"),
]


def ordinal(words: str) -> str:
    vowel = "ы" if _has_back_vowel(words) else "і"
    if words.endswith("жиырма"):
        return f"{words}сыншы"
    if words[-1] in _VOWELS:
        return f"{words}нш{vowel}"
    return attach(words, f"{vowel}нш{vowel}")


def attach(words: str, ending: str) -> str:
    """Adds the ending in the form that suits the last word: the typist may have had another word in mind."""
    last_sound = words.removesuffix("ь")[-1]
    ending = _with_possessive(ending, last_sound)
    for start, letters, other in _FIRST_LETTERS:
        if start.match(ending):
            ending = next((letter for sounds, letter in letters.items() if last_sound in sounds), other) + ending[1:]
            break
    instrumental = ending[-3:] if re.search("[мбп]ен$", ending) else ""  # it has no back form
    harmony = _TO_BACK if _has_back_vowel(words) else _TO_FRONT
    ending = ending.removesuffix(instrumental).translate(harmony) + instrumental
    return _stem_before(words, ending) + ending


def _with_possessive(ending: str, last_sound: str) -> str:
    """People shorten the possessive in dates: 22-інде and 22-нде both stand for екісінде."""
    after_vowel = last_sound in _VOWELS
    # An ending starts with н only after certain sounds. After any other, the possessive's vowel has been left out.
    shortened = {"н[ае]|нд[ае].*": True, "н[ае]н": after_vowel, "н[ыі]ң": last_sound not in _VOWELS + _NASALS}
    if any(applies and re.fullmatch(pattern, ending) for pattern, applies in shortened.items()):
        ending = f"ы{ending}"
    if re.match("с?[ыі](?![мң](?!ен))", ending):
        return f"с{ending.removeprefix('с')}" if after_vowel else ending.removeprefix("с")
    return ending


def _stem_before(words: str, ending: str) -> str:
    if words.endswith("қырық") and ending[0] in _VOWELS:
        return f"{words[:-2]}қ"
    if words[-1] in "ыі" and ending.startswith(("ау", "еу")):  # екі + еу
        return words[:-1]
    if words.endswith(("мм", "тт")) or (words.endswith("ь") and ending[0] in _VOWELS):  # грамға, рублі
        return words[:-1]
    if re.match("[дт](?:аған|еген)", ending):  # мыңдаған, "thousands of"
        return words.removeprefix("бір ")
    return words


def _has_back_vowel(words: str) -> bool:
    """In Kazakh words, such as елу, the letter у is a consonant. In loans it is a back vowel."""
    if words.endswith(("минут", "секунд", "градус", "фунт")):
        return True
    last_vowel = next((letter for letter in reversed(words) if letter in _VOWELS), "і")
    return last_vowel in _BACK_VOWELS
