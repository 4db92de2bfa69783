"""Rewrites telephone numbers, dates, clock times, signs and grouped digits into plain numbers and words.

After it, every string of digits in a text can be read by itself.
"""

import re

from espnet_avsr.text import kazakh, russian
from espnet_avsr.text.numeral import cardinal
from espnet_avsr.text.units import CURRENCY_SIGNS, SCALE_ABBREVIATION_PATTERN, SCALE_WORD_PATTERN, UNIT_PATTERN

_NUM2WORDS_CODES = {"kk": "kz", "ru": "ru", "en": "en"}
_PLUS = {"kk": "плюс", "ru": "плюс", "en": "plus"}
_MINUS = {"kk": "минус", "ru": "минус", "en": "minus"}
_MONTHS = {"kk": kazakh.MONTHS, "ru": russian.MONTHS}
_YEAR_WORDS = {"kk": "жыл", "ru": "года"}

_SCALE = rf"(?:{SCALE_ABBREVIATION_PATTERN}|{SCALE_WORD_PATTERN})"
_MONEY = rf"(?:[{CURRENCY_SIGNS}]|тг\b|те[ңн]ге|долл|[еэ][ув]ро|руб|юан|АҚШ долл)"
_MEASURE = (
    rf"(?:{UNIT_PATTERN}|{_SCALE}|{_MONEY}|милл[иа]|пайыз|процент|градус|тонн|гектар|центнер|шақырым|есе(?!п|б)|раз"
    r"|шаршы|текше|квадратн|(?:кило|санти|милли)?(?:метр(?!о\b)|грам|литр))"
)

_TELEPHONE = re.compile(
    rf"""(?<![\w+])(?<!\d[ ,.])(?:
        \+\d{{1,3}}(?:[ ()-]{{0,2}}\d){{9,10}}          # +7 700 123 45 67, or with another country's code
      | 8\ ?\(\d{{3,5}}\)(?:[ -]?\d){{5,7}}             # 8 (7172) 74-00-00
      | [78][ -]\d{{3}}[ -]\d{{3}}[ -]\d\d[ -]\d\d      # 8 700 123 45 67
      | 8[ -]?7\d\d[ -]?\d{{7}}(?<!000)                 # 87001234567
    )(?![,.]?\d|\ ?{_MEASURE})""",
    re.VERBOSE,
)
_THOUSANDS_ONLY = re.compile(r"\+\d{1,3}(?: \d{3})+|\+\d+000")

_DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])"
_MONTH = r"(?P<month>0?[1-9]|1[0-2])"
_YEAR = r"(?P<year>[12]\d{3})"
_YEAR_WORD = r"(?P<year_word>\s*(?:жыл|год|[жг]\b))?"
_DATES = [
    re.compile(rf"(?<![\d./]){_DAY}[./]{_MONTH}[./]{_YEAR}(?!\d){_YEAR_WORD}"),
    re.compile(rf"(?<![\d-]){_YEAR}-{_MONTH}-{_DAY}(?!\d){_YEAR_WORD}"),
]

_CLOCK_TIME = re.compile(
    r"(?<![\d:])(?<!\d[.,])(?P<hour>[01]?\d|2[0-4])(?P<mark>[.:]|: (?=[0-5][05]))(?P<minute>[0-5]\d)(?![.,]?\d)"
)
# What makes 14.30 a time: "o'clock" or a preposition before it, or an earlier time in the same range.
_BEFORE_CLOCK_TIME = re.compile(
    r"(?:\bсағ(?:ат)?\.?|\b(?:таңғы|түскі|кешкі|түнгі|в|к|с|at)|\d[.:]\d\d(?:-\w+| ?[-–—]| до| по)) ?$", re.IGNORECASE
)
# Nobody writes a decimal as 09.30 or 9.00, and hardly as 14.30-ға. 14.45-те is "at 14:45".
_UNLIKE_DECIMAL = re.compile(r"0\d|\d+\.(?:00|\d0-[^\W\d_]|\d5-[дт][ае]\b)")
_BEFORE_MEASURE = re.compile(rf" ?(?:[-–—] ?[\d.,]+ ?)?(?!сағ|ч\b){_MEASURE}")

_FIRST_GROUP = r"(?<![\d:№])(?<!№ )(?<!\d[,.])(?<![^\W\d_]-)[1-9]\d{0,2}"
_SPACED_THOUSANDS = re.compile(rf"{_FIRST_GROUP}(?:[ '’]\d{{3}})+(?!\d)")
_ENGLISH_THOUSANDS = re.compile(rf"{_FIRST_GROUP}(?:,\d{{3}})+(?!\d)")
# In Kazakh and Russian a lone comma or dot is the decimal mark, unless that makes no sense.
_MARKED_THOUSANDS = re.compile(
    rf"""(?:
        {_FIRST_GROUP}(?P<mark>[,.])\d{{3}}(?:(?P=mark)\d{{3}})+    # 1.000.000
      | {_FIRST_GROUP}(?:,\d{{3}}(?=\.\d)|\.\d{{3}}(?=,\d))         # 1,250.50
      | {_FIRST_GROUP}[,.]000                                       # 5.000
      | {_FIRST_GROUP}\.\d{{3}}(?=\ ?{_MONEY})                      # 2.500 теңге
      | (?<=[{CURRENCY_SIGNS}]){_FIRST_GROUP}[,.]\d{{3}}            # $2,500
    )(?!\d|\ ?{_SCALE})""",
    re.VERBOSE,
)
_SPACED_DECIMAL = re.compile(
    r"(?<![\w.,:/№-])(?<!\d, )(?P<whole>\d{1,3}), (?P<decimals>\d?[1-9])(?![.,:]?\d|, \d)"
    rf"(?=(?: ?[-–—] ?\d+)? ?(?:(?P<measure>{_MEASURE})|(?P<period>жыл|ай|апта|сағат|минут|год|месяц|час))|)"
)

_AMOUNT = r"\d+(?:[.,]\d+)?"
_CURRENCY_FIRST = re.compile(
    rf"(?<!\d)(?P<sign>[{CURRENCY_SIGNS}])(?:(?<!\d .) )?(?P<amount>{_AMOUNT}(?: ?[-–—] ?{_AMOUNT})?)"
    rf"(?: ?(?P<scale>{_SCALE})\.?-?(?P<ending>[^\W\d_]*)|(?P<letter>[kKmMB]|bn)\b)?"
)
_SCALE_LETTERS = {"k": "тыс", "m": "млн", "b": "млрд", "bn": "млрд"}  # $5k
_PLUS_SIGN = re.compile(r"(?<![+a-zA-Z])\+(?= ?\d)|(?<=\d)\+(?!\+)")
_MINUS_SIGN = re.compile(
    rf"""(?<![\w%°])(?<![\d%°]\ )(?:
        −(?=\d)
      | (?<=[\ (])-(?=\d)                                # a hyphen that starts a line may open a speaker's turn
      | [-–](?={_AMOUNT}(?:(?:[-–]\d+)?\ ?(?:[°℃º]|градус|\.\.\.|…)|$))
      | -(?={_AMOUNT}\ ?%)
    )""",
    re.VERBOSE,
)
_FRACTION_SIGNS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4"}
_AND_A_FRACTION = {"½": ",5", "¼": ",25", "¾": ",75"}


def simplify(text: str, lang: str) -> str:
    text = " ".join(text.split())
    text = re.sub(r'(?<=\d)[»”"] ?(?=-[^\W\d_])', "", text)  # an ending after a quoted number: «102»-ге
    text = re.sub(r"(?<=\d) ?([½¼¾])", lambda match: _AND_A_FRACTION[match[1]], text)
    text = re.sub("[½⅓⅔¼¾]", lambda match: f" {_FRACTION_SIGNS[match[0]]}", text)
    text = _TELEPHONE.sub(lambda match: _spell_telephone(match, lang), text)
    if lang in _MONTHS:
        for date in _DATES:
            text = date.sub(lambda match: _with_month_name(match, lang), text)
    text = _CLOCK_TIME.sub(_with_colon, text)
    for thousands in (_SPACED_THOUSANDS, _ENGLISH_THOUSANDS if lang == "en" else _MARKED_THOUSANDS):
        text = thousands.sub(lambda match: re.sub(r"\D", "", match[0]), text)
    if lang != "en":
        text = _SPACED_DECIMAL.sub(_without_stray_space, text)
    text = _CURRENCY_FIRST.sub(lambda match: _with_currency_last(match, lang), text)
    text = _MINUS_SIGN.sub(f" {_MINUS[lang]} ", text)
    return _PLUS_SIGN.sub(f" {_PLUS[lang]} ", text)


def _spell_telephone(match: re.Match[str], lang: str) -> str:
    """Groups are read as typed. Long ones are first cut into the usual groups of two or three digits."""
    typed = match[0]
    if _THOUSANDS_ONLY.fullmatch(typed):
        return typed
    groups = [group for digits in re.findall(r"\d+", typed) for group in _telephone_groups(digits)]
    words = [cardinal(group, _NUM2WORDS_CODES[lang]) for group in groups]
    if typed.startswith("+"):
        words.insert(0, _PLUS[lang])
    if match.string.startswith("-", match.end()):  # an ending follows, which is added when these digits are read
        words[-1] = groups[-1]
    return " " + " ".join(words)


def _telephone_groups(digits: str) -> list[str]:
    """From the end, the groups have 2, 2, 3 and 3 digits. What is left is the country's code."""
    if len(digits) <= 3:
        return [digits]
    if len(digits) < 7:  # a town's code or a short local number, which go in pairs
        return [*_telephone_groups(digits[:-2]), digits[-2:]]
    groups = [digits[:-10], digits[-10:-7], digits[-7:-4], digits[-4:-2], digits[-2:]]
    return [group for group in groups if group]


def _with_month_name(date: re.Match[str], lang: str) -> str:
    month = _MONTHS[lang][int(date["month"]) - 1]
    return f"{int(date['day'])} {month} {date['year']} {(date['year_word'] or _YEAR_WORDS[lang]).strip()}"


def _with_colon(time: re.Match[str]) -> str:
    """A clock time as H:MM. With a dot it may be a decimal, and then stays as it is."""
    if time["mark"] == ".":
        text_before = time.string[max(0, time.start() - 20) : time.start()]
        looks_like_time = _UNLIKE_DECIMAL.match(time.string, time.start())
        is_amount = _BEFORE_MEASURE.match(time.string, time.end()) or text_before.endswith(tuple(CURRENCY_SIGNS))
        if is_amount or not (looks_like_time or _BEFORE_CLOCK_TIME.search(text_before)):
            return time[0]
    hour = time["hour"] if time["hour"] == "00" else int(time["hour"])
    return f"{hour}:{time['minute']}"


def _without_stray_space(match: re.Match[str]) -> str:
    """In "14, 8 миллиард" the comma is a decimal mark. In "3, 4 сынып" and "10, 15 пайыз" it is not."""
    whole, decimals = match["whole"], match["decimals"]
    is_list_of_round_numbers = len(decimals) == 2 and int(whole) % 5 == int(decimals) % 5 == 0
    is_measure = match["measure"] and not is_list_of_round_numbers
    is_half_of_period = match["period"] and decimals == "5" and whole != "4"
    return f"{whole},{decimals}" if is_measure or is_half_of_period or whole == "0" else match[0]


def _with_currency_last(match: re.Match[str], lang: str) -> str:
    """$5 млн is read as 5 млн $. A Kazakh ending belongs to the last word, and so moves to the currency."""
    amount, scale, ending, sign = match.group("amount", "scale", "ending", "sign")
    if match["letter"]:
        return f" {amount} {_SCALE_LETTERS[match['letter'].lower()]} {sign}"
    if not scale:
        return f" {amount}{sign}"
    if lang == "kk" and ending:
        return f" {amount} {scale} {sign}-{ending}"
    return f" {amount} {scale}{ending} {sign} "
