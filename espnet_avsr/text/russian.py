"""Russian numbers as they are spoken, in the case and gender that the words around them ask for."""

import re
from collections.abc import Sequence
from dataclasses import replace

from espnet_avsr.text.numeral import Numeral, cardinal, spell
from espnet_avsr.text.russian_grammar import PLURAL, NounForm, cases_after, inflect, noun_forms
from espnet_avsr.text.units import SCALE_ABBREVIATIONS

MONTHS = "января февраля марта апреля мая июня июля августа сентября октября ноября декабря".split()  # noqa: SIM905

_MAX_DECIMAL_PLACES = 6  # more are read as one number, with no denominator
_CYRILLIC_WORD = re.compile("[а-яё]+")
# The forms of an ordinal, as (case, gender), in the order in which a typed ending is tried against them.
_ORDINAL_FORMS = [
    *(("n", "m"), ("g", "m"), ("p", "m"), ("d", "m"), ("n", "f"), ("n", "n"), ("a", "f"), ("g", "f"), ("i", "m")),
    *(("n", PLURAL), ("g", PLURAL), ("i", PLURAL), ("d", PLURAL), ("p", PLURAL), ("a", PLURAL)),
    *(("p", "f"), ("d", "f"), ("i", "f"), ("p", "n"), ("i", "n"), ("a", "m"), ("a", "n")),
]
# A number before the singular of these nouns is an ordinal: на 5 этаже.
_NUMBERED_THINGS = {"век", "класс", "курс", "этаж", "квартал", "место", "глава", "статья", "пункт", "тур", "число"}
# After these words a date is in the nominative: сегодня седьмое мая.
_BEFORE_NOMINATIVE_DATE = ("сегодня", "завтра", "было", "наступило", "это")
_COLLECTIVES = {2: "двое", 3: "трое", 4: "четверо"}  # for сутки, which has no singular
# How a number starts a compound word, where that is not its genitive.
_COMPOUND_STEMS = {"одного": "одно", "девяноста": "девяносто", "ста": "сто", "тысячи": "тысяче", "одной": ""}

_DATE_ABBREVIATION = re.compile(
    r"""(?P<numbers>
        (?:\b(?P<previous>[^\W\d_]+)\ )?
        (?<![\w,.])(?:[\dIVXХ]{1,5}(?:-[а-я]+)?(?:\ ?[-–—]\ ?|\ и\ ))?      # the start of a range
        (?:(?P<year>(?:19|20)\d\d|1\d{3}(?=\ ?г[г.])|\d0(?=-[ех]))(?:-[а-я]{1,2})?|[IVXХ]{1,5})  # not 1500 г, grams
    )\ ?(?(year)(?P<years>г\.?г|г)\b\.?|(?P<centuries>вв?)\.)""",
    re.VERBOSE,
)
_YEAR_FORMS = {"n": "год", "g": "года", "d": "году", "a": "год", "i": "годом", "p": "году"}
_YEARS_FORMS = {"n": "годы", "g": "годов", "d": "годам", "a": "годы", "i": "годами", "p": "годах"}


def expand_date_words(text: str) -> str:
    """Writes out г., гг., в. and вв. after a number, in the case that the word before the number asks for."""
    return _DATE_ABBREVIATION.sub(_with_date_word, text)


def _with_date_word(match: re.Match[str]) -> str:
    previous = (match["previous"] or "").lower()
    if previous in ("в", "во"):
        case = "a" if match["numbers"].endswith("-е") else "p"
    else:
        case = cases_after(previous)[:1] or ("g" if previous else "n")
    if match["centuries"]:
        is_plural = match["centuries"] == "вв"
        return f"{match['numbers']} {inflect('век', case, is_plural, is_plural)} "
    forms = _YEAR_FORMS if match["years"] == "г" else _YEARS_FORMS
    return f"{match['numbers']} {forms[case]} "


def speak(numeral: Numeral) -> str | None:
    """The words, or None for letters that only look like a Roman numeral."""
    if numeral.is_plain and numeral.value > 0 and not numeral.has_number_sign:
        if numeral.has_hyphen and (word := _with_typed_ending(numeral)):
            return word
        if form := _implied_ordinal_form(numeral):
            return f"{_ordinal(numeral.value, *form)} {numeral.suffix}"
    if numeral.roman:
        return None
    if numeral.is_plain and numeral.next_word == "суток" and cases_after(numeral.previous_word)[:1] != "g":
        return _COLLECTIVES.get(numeral.value) or _quantity(numeral)
    if numeral.has_number_sign:
        return f"номер {_quantity(replace(numeral, previous_word='', next_words=()))} {numeral.suffix}"
    return f"{_quantity(numeral)} {numeral.suffix}"


def _nouns_after(numeral: Numeral) -> list[NounForm]:
    words = [numeral.suffix] if numeral.suffix and not numeral.has_hyphen else numeral.next_words
    return noun_forms(words) if words and _CYRILLIC_WORD.fullmatch(words[0]) else []


def _with_typed_ending(numeral: Numeral) -> str | None:
    """5-й, 90-е, 2-х, 5-ти or 10-летие."""
    value, suffix = numeral.value, numeral.suffix
    if not _CYRILLIC_WORD.fullmatch(suffix):
        return None
    genitive = spell(value, "ru", case="g")
    if len(suffix) > 3:
        return "".join(_COMPOUND_STEMS.get(word, word) for word in genitive.split()) + suffix if value <= 1000 else None
    if value % 10 and value > 1 and genitive.endswith(suffix) and suffix.endswith(("х", "ми")):
        return genitive
    forms = [form for form in _ORDINAL_FORMS if _ordinal(value, *form).endswith(suffix)]
    if not forms:
        cardinals = (spell(value, "ru", case=case) for case in "gi")
        return next((word for word in cardinals if word.endswith(suffix)), None)
    nouns = [(noun.case, PLURAL if noun.is_plural else noun.gender) for noun in _nouns_after(numeral)]
    is_decade = value % 10 == 0 and value >= 20 and numeral.next_word not in MONTHS

    def fit(form: tuple[str, str]) -> tuple[bool, ...]:
        case, gender = form
        names_decade = is_decade and suffix == "е" and gender == PLURAL
        return form in nouns, names_decade, case in cases_after(numeral.previous_word)

    return _ordinal(value, *max(forms, key=fit))


def _implied_ordinal_form(numeral: Numeral) -> tuple[str, str] | None:
    """The case and gender, if a number without an ending is an ordinal: a day, a year, a century, a floor."""
    allowed, noun = cases_after(numeral.previous_word), numeral.suffix or numeral.next_word
    if numeral.value <= 31 and noun in MONTHS and not numeral.roman:
        if numeral.previous_word in _BEFORE_NOMINATIVE_DATE:
            return "n", "n"
        return allowed[:1] or "g", "n"
    nouns = _nouns_after(numeral)
    years = [form for form in nouns if form.lemma == "год" and noun != "лет"]
    if years and (numeral.could_be_year or noun == "году"):
        if numeral.previous_word in ("с", "со") and noun != "годом":  # с 2010 по 2015 год
            return "g", "m"
        return _fitting_case(years, allowed or "pgn"), "m"
    if not nouns and 1900 < numeral.value < 2100 and numeral.previous_word in ("в", "к") and not numeral.suffix:
        return "p" if numeral.previous_word == "в" else "d", "m"
    things = [form for form in nouns if form.lemma in _NUMBERED_THINGS]
    if not numeral.roman:
        if _is_counted(numeral.value, things):
            return None
        things = [form for form in things if not form.is_plural]
    if things:
        return _fitting_case(things, allowed or "gn"), things[0].gender
    return None


def _is_counted(value: int, nouns: Sequence[NounForm]) -> bool:
    """Whether the noun is in the form that follows a cardinal: 2 класса, 5 классов, 21 место."""
    if _last_digit(value) == 1:
        return value > 1 and any(noun.case == "n" for noun in nouns) and nouns[0].lemma != "век"
    return any(noun.case == "g" and noun.is_plural == (_last_digit(value) not in (2, 3, 4)) for noun in nouns)


def _fitting_case(nouns: Sequence[NounForm], allowed: str) -> str:
    cases = [noun.case for noun in nouns]
    return next((case for case in allowed if case in cases), cases[0])


def _quantity(numeral: Numeral) -> str:
    """A cardinal, a decimal or a fraction, with its scale and unit."""
    scale = SCALE_ABBREVIATIONS.get(numeral.scale)
    name = scale or (None if numeral.scale else numeral.unit)  # what the number counts, if we are to inflect it
    if name:
        is_distance = numeral.previous_word == "в" and numeral.next_word == "от"  # в двух километрах от
        case = "p" if is_distance else cases_after(numeral.previous_word)[:1] or "n"
        gender = "f" if name.ru.partition(" в ")[0].endswith(("а", "я")) else "m"
    else:
        nouns = noun_forms([numeral.scale]) if numeral.scale else _nouns_after(numeral)
        case, gender = _case_and_gender(numeral, nouns)
    if numeral.denominator:
        words = [_fraction(numeral.value, numeral.denominator, case)]
    elif numeral.decimals:
        words = [_decimal(numeral, case)]
    elif numeral.digits.startswith("0") and len(numeral.digits) > 1:
        words = [cardinal(numeral.digits, "ru")]
    else:
        words = [cardinal(numeral.digits, "ru", case=case, gender=gender, animate=False)]
    words.append(_counted(name.ru, numeral, case) if name else numeral.scale)
    if numeral.scale and numeral.unit:
        words.append(inflect(numeral.unit.ru, "g", is_plural=True, adjective_is_plural=True))
    return " ".join(words)


def _case_and_gender(numeral: Numeral, nouns: Sequence[NounForm]) -> tuple[str, str]:
    allowed, last_digit = cases_after(numeral.previous_word), _last_digit(numeral.value)
    default = allowed[:1] or "n"
    if not nouns or numeral.decimals or numeral.denominator:
        return default, "m"
    # In the other cases than the nominative, the noun is in the number's own case: в пяти городах.
    agreeing = [noun for noun in nouns if noun.is_plural == (last_digit != 1)]
    if last_digit != 1 and (_is_counted(numeral.value, nouns) or default == "g"):
        agreeing = [noun for noun in agreeing if noun.case in allowed[1:]]
    if last_digit == 1 and not allowed:  # in "1–2 недели" the noun agrees with the 2
        agreeing = [noun for case in "nai" for noun in agreeing if noun.case == case]
    cases = [noun.case for noun in agreeing if noun.case in (allowed or noun.case)]
    return cases[0] if cases else default, nouns[0].gender


def _counted(name: str, numeral: Numeral, case: str) -> str:
    """The noun's form after the number: один метр, два метра, пять метров, пяти метрам, 2,5 метра."""
    last_digit = _last_digit(numeral.value)
    if numeral.decimals or numeral.denominator:
        return inflect(name, "g", is_plural=False, adjective_is_plural=False)
    if last_digit == 1:
        return inflect(name, case, is_plural=False, adjective_is_plural=False)
    if case in "na" or numeral.value % 1000 == 0:
        return inflect(name, "g", is_plural=last_digit not in (2, 3, 4), adjective_is_plural=True)
    return inflect(name, case, is_plural=True, adjective_is_plural=True)


def _decimal(numeral: Numeral, case: str) -> str:
    whole = cardinal(numeral.digits, "ru", case=case, gender="f", animate=False)
    ending = _ordinal(1, *_denominator_form(numeral.value, case)).removeprefix("перв")
    if len(numeral.decimals) > _MAX_DECIMAL_PLACES:
        return f"{whole} цел{ending} {cardinal(numeral.decimals, 'ru')}"
    return f"{whole} цел{ending} {_fraction(int(numeral.decimals), 10 ** len(numeral.decimals), case)}"


def _fraction(numerator: int, denominator: int, case: str) -> str:
    count = spell(numerator, "ru", case=case, gender="f", animate=False)
    return f"{count} {_ordinal(denominator, *_denominator_form(numerator, case))}"


def _denominator_form(numerator: int, case: str) -> tuple[str, str]:
    """одна десятая, пять десятых, пяти десятым."""
    if _last_digit(numerator) == 1:
        return case, "f"
    return "g" if case in "na" else case, PLURAL


def _ordinal(value: int, case: str, gender: str) -> str:
    if value > 2000 and value % 1000:  # in some, such as 10001, num2words makes an ordinal of the thousands too
        return f"{spell(value - value % 1000, 'ru')} {_ordinal(value % 1000, case, gender)}"
    form = {"plural": True} if gender == PLURAL else {"gender": gender}
    return spell(value, "ru", to="ordinal", case=case, animate=False, **form)


def _last_digit(value: int) -> int:
    """The digit that the noun agrees with. 11 to 14 behave like 10."""
    return 0 if 11 <= value % 100 <= 14 else value % 10
