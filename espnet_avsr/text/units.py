"""The signs and abbreviations that follow numbers, and their full names."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    """Its name in each language, in the singular."""

    kk: str
    ru: str
    en: str


PERCENT = Unit("пайыз", "процент", "percent")
CURRENCY_SIGNS = "$€₸₽£"

# Each key lists the ways to type the unit, in lower case and without spaces.
_UNITS = {
    "%": PERCENT,
    "‰": Unit("промилле", "промилле", "per mille"),
    "° °c °с ºc ºс ℃": Unit("градус", "градус", "degree"),
    "$ долл usd": Unit("доллар", "доллар", "dollar"),
    "€ eur": Unit("еуро", "евро", "euro"),
    "₸ тг тнг kzt": Unit("теңге", "тенге", "tenge"),
    "₽ р руб rub": Unit("рубль", "рубль", "rouble"),
    "коп": Unit("тиын", "копейка", "kopeck"),
    "£": Unit("фунт", "фунт", "pound"),
    "км km": Unit("километр", "километр", "kilometre"),
    "м": Unit("метр", "метр", "metre"),
    "см cm": Unit("сантиметр", "сантиметр", "centimetre"),
    "мм mm": Unit("миллиметр", "миллиметр", "millimetre"),
    "м² м2 кв.м ш.м": Unit("шаршы метр", "квадратный метр", "square metre"),
    "км² км2 кв.км": Unit("шаршы километр", "квадратный километр", "square kilometre"),
    "м³ м3 куб.м": Unit("текше метр", "кубический метр", "cubic metre"),
    "га": Unit("гектар", "гектар", "hectare"),
    "т": Unit("тонна", "тонна", "tonne"),
    "ц": Unit("центнер", "центнер", "quintal"),
    "кг kg": Unit("килограмм", "килограмм", "kilogram"),
    "г гр": Unit("грамм", "грамм", "gram"),
    "мг mg": Unit("миллиграмм", "миллиграмм", "milligram"),
    "л": Unit("литр", "литр", "litre"),
    "мл ml": Unit("миллилитр", "миллилитр", "millilitre"),
    "сағ ч": Unit("сағат", "час", "hour"),
    "мин": Unit("минут", "минута", "minute"),
    "сек": Unit("секунд", "секунда", "second"),
    "км/сағ км/сағат км/ч км/час km/h": Unit("километр сағатына", "километр в час", "kilometre per hour"),
    "м/с м/сек m/s": Unit("метр секундына", "метр в секунду", "metre per second"),
    "вт": Unit("ватт", "ватт", "watt"),
    "квт kw": Unit("киловатт", "киловатт", "kilowatt"),
    "мвт": Unit("мегаватт", "мегаватт", "megawatt"),
    "ккал": Unit("килокалория", "килокалория", "kilocalorie"),
    "мб mb": Unit("мегабайт", "мегабайт", "megabyte"),
    "гб gb": Unit("гигабайт", "гигабайт", "gigabyte"),
    "шт": Unit("дана", "штука", "item"),
}
_BY_SPELLING = {spelling: unit for spellings, unit in _UNITS.items() for spelling in spellings.split()}

SCALE_ABBREVIATIONS = {
    "тыс": Unit("мың", "тысяча", "thousand"),
    "млн": Unit("миллион", "миллион", "million"),
    "млрд": Unit("миллиард", "миллиард", "billion"),
    "трлн": Unit("триллион", "триллион", "trillion"),
}


def find_unit(typed: str) -> Unit:
    """The unit of a text that UNIT_PATTERN has matched."""
    return _BY_SPELLING["".join(typed.casefold().split())]


def _pattern_of(spelling: str) -> str:
    if len(spelling) == 1 and spelling.isalpha():
        # Not a capital, which is an initial or a label, and not the start of an abbreviation such as т.б.
        return rf"{spelling}(?!\w|\.[^\W\d_]|\. [^\W\d_]\.)"
    # Both cases are listed, since re.IGNORECASE also matches a few letters that casefold() keeps apart.
    letters = [f"[{letter}{letter.upper()}]" if letter.isalpha() else re.escape(letter) for letter in spelling]
    pattern = "".join(letters).replace(r"\.", r"\. ?").replace("/", " ?/ ?").replace("°", "° ?", len(spelling) - 1)
    return rf"{pattern}(?!\w)" if spelling[-1].isalnum() else pattern


UNIT_PATTERN = "|".join(_pattern_of(spelling) for spelling in sorted(_BY_SPELLING, key=len, reverse=True))
SCALE_ABBREVIATION_PATTERN = "|".join(map(_pattern_of, SCALE_ABBREVIATIONS))
SCALE_WORD_PATTERN = "мың|тысяч|миллион|миллиард|триллион|thousand|million|billion|trillion"
