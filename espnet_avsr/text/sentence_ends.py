"""Where the sentences of written text end. The full stop of an abbreviation ends none."""

import re

_OPENING_MARKS = "\"'«“„(["
_CLOSING_MARKS = "\"'»”)]"
_TITLE = re.compile(
    r"(?i:mr|mrs|ms|dr|prof|st|mt|rev|gen|col|capt|lt|sgt|vs|e\.g|i\.e|проф|акад|тов|ул|просп|т\.е|т\.к)\."
    r"|(?![IЯ]\.$)(?:[A-ZА-ЯЁӘҒҚҢӨҰҮІ]\.)+"  # initials. "I" and "Я" are words
)
_OTHER_ABBREVIATION = re.compile(
    r"(?:jr|sr|inc|ltd|co|etc|vol|fig|гг?|жж?|ғғ?|вв|қ|көш|даң|обл|др|стр|тыс|млн|млрд|руб|тг|т|д)\.|(?:[^\W\d]\.){2,}",
    re.IGNORECASE,
)


def is_title(word: str) -> bool:
    """Whether it is an abbreviation that always belongs to the next word, such as "Mr." or an initial."""
    return bool(_TITLE.fullmatch(word.lstrip(_OPENING_MARKS)))


def is_abbreviation(word: str) -> bool:
    return is_title(word) or bool(_OTHER_ABBREVIATION.fullmatch(word.lstrip(_OPENING_MARKS)))


def ends_sentence(word: str) -> bool:
    return word.rstrip(_CLOSING_MARKS).endswith((".", "?", "!", "…")) and not is_abbreviation(word)
