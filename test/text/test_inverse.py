import random
import re
from fractions import Fraction

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from num2words import num2words

from espnet_avsr.text.inverse import is_number_word, with_digits, written_forms
from espnet_avsr.text.normalize import normalize

LANGS = st.sampled_from(["kk", "ru"])
VOCABULARY = (  # noqa: SIM905
    "нөл бір екі бес жеті сегіз он жиырма жүз мың миллион бүтін оннан жарым бесінші беске сағат плюс пайыз ыы бес, 5 —"
    " ноль две пять двадцать тысячи целых и десятых с половиной полтора процента в"
).split()
NUMBERS = st.one_of(st.integers(0, 2200), st.integers(0, 10**14))


@settings(max_examples=400)
@given(NUMBERS, LANGS)
def test_spelling_a_number_and_reading_it_back_is_the_identity(number, lang):
    assume(len(str(number).rstrip("0")) > 3 or number < 10**6)  # round millions keep their word
    assume(not re.search(r".000.[05]0$", str(number)))  # "two million five hundred" has two readings
    assert with_digits(normalize(f"{number}%", lang), lang) == f"{number}%"
    if (number, lang) not in [(1, "kk"), (100, "kk"), (1, "ru")]:  # alone, these are other words too
        assert with_digits(normalize(str(number), lang), lang) == str(number)


@settings(max_examples=200)
@example(120_000, "-го")
@given(st.integers(1, 999_999), st.sampled_from(["-й", "-го", "-я", "-м"]))
def test_russian_ordinals(number, ending):
    spoken = normalize(f"{number}{ending}", "ru")
    assert with_digits(spoken, "ru") == f"{number}{ending}"


@settings(max_examples=200)
@given(st.integers(1, 999_999))
def test_kazakh_ordinals(number):
    spoken = normalize(f"{number}-ші")
    assert with_digits(spoken, "kk") == f"{number}-{spoken[-2:]}"


@given(
    st.integers(1000, 2100),
    st.sampled_from([("{} жылы", "kk"), ("{} жылдан", "kk"), ("в {} году", "ru"), ("{} год", "ru")]),
)
def test_years(year, form):
    written, lang = form[0].format(year), form[1]
    assert with_digits(normalize(written, lang), lang) == written


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("Бағасы жиырма бес пайызға өсті.", "Бағасы 25%-ға өсті."),
        ("бір пайыз, жүз теңге", "1%, 100 теңге"),
        ("екі бүтін жүзден бес", "2,05"),
        ("он екіге дейін", "12-ге дейін"),
        ("Бесінші мамырда", "5 мамырда"),
        ("жиырма, бес", "20, 5"),
        ("жиырма үшін", "20 үшін"),
        ("ол двадцать пять теңге берді", "ол 25 теңге берді"),
        ("сағат он төрт отызда", "сағат 14:30-да"),
        ("сағат тоғыз нөл бесте", "сағат 9:05-те"),
        ("плюс жеті жеті жүз нөл нөл нөл он бір жиырма екі", "+7 700 000 11 22"),
        ("сегіз жеті жүз жетпіс жеті үш жүз жиырма бір қырық бес алпыс жетіге", "8 777 321 45 67-ге"),
        ("плюс бес градус", "плюс 5 градус"),
        ("наурыздың жиырма бірі, он бірде", "наурыздың 21-і, 11-де"),
        ("екіден үш мыңға дейін", "2-ден 3 мыңға дейін"),
        ("екі мыңнан үш мыңға дейін", "2000-нан 3000-ға дейін"),
        ("бір жарым екі метр", "1,5–2 метр"),
        ("жиырма отыз пайызға", "20–30%-ға"),
        ("тоқсан үш бүтін төрт", "93,4"),
        ("екі бүтін оннан бес мыңнан астам", "2,5 мыңнан астам"),
        ("он екі бүтін оннан бестен он үшке дейін", "12,5-тен 13-ке дейін"),
        ("екі мың он тоғыз екі мың жиырмасыншы жылдары", "2019–2020 жылдары"),
        ("жеті бала, тоқсаннан астам, бес бірдей", "7 бала, 90-нан астам, 5 бірдей"),
        ("екі миллион үш миллион теңге", "2–3 миллион теңге"),
        ("от двух до трех тысяч", "от 2 до 3 тысяч"),
        ("полтора миллиона, два с половиной миллиона", "1,5 миллиона, 2,5 миллиона"),
        ("ноль целых пять десятых процента", "0,5%"),
        ("к две тысячи тридцатому году", "к 2030 году"),
        ("в восемнадцать ноль ноль", "в 18:00"),
        ("десять пятнадцать минут", "10–15 минут"),
    ],
)
def test_suffixes_marks_and_russian_within_kazakh(spoken, written):
    assert with_digits(spoken, "kk") == written


@pytest.mark.parametrize(
    "text",
    [
        "бір адам келді",
        "жүз таныс",
        "оның жүзі",
        "бірге бірі біреу",
        "сен үшін алтын",
        "онда оны",
        "бес алты бала",
        "мыңдаған",
        "біріншіден",
        "он сказал что",
        "один человек и тысячи любят семью",
        "өткен жетіде, екі жетіден кейін, осы тоқсан бойы",
        "он төрт отыз",
        "жиырма бес алты",
        "он бес-ақ, он-он бес, жиырма бес-отыз",
        "2 мың бес жүз",
        "екі мың (ыы) бес жүз, екі мың ээ бес жүз",
        "үштен бір",
        "екі бүтін үштен бір",
        "бір мың жарым, сағат екі жарымда",
        "үш те бес пайыз",
        "бірнеше жүз мың",
        "он жетім, жиырма бесжылдық, екі жүзді",
        "жиырма пять",
        "Т-жетпіс екі, бес мың бірлік, он тоғыз жиырма тоғыз мың",
        "сегіз жеті жүз бір жүз жиырма үш қырық бес алпыс жеті",  # 701 123 or 700 123
        "без двадцати пять",
        "пять десятых процента, три пятых, две и пять десятых",
        "екі миллион бес жүз, миллион двести",
        "тысячи три, две тысячных, двадцать пятилетний",
    ],
)
def test_words_that_are_not_numbers_stay(text):
    assert with_digits(text, "kk") == text


@given(st.text(), LANGS)
def test_any_text_without_number_words_is_unchanged(text, lang):
    assume(not any(map(is_number_word, re.findall(r"\w+", text.lower()))))
    assert with_digits(text, lang) == " ".join(text.split())


def test_the_listed_forms_in_both_directions(data):
    rows = [line.split("\t") for line in (data / "faults" / "numbers.tsv").read_text("utf-8").splitlines()[1:]]
    convert = {"spell": normalize, "digits": with_digits}
    assert len(rows) > 20
    assert [convert[direction](given, lang) for direction, lang, given, _ in rows] == [row[-1] for row in rows]


SCALES = {"kk": {"мың": 10**3, "миллион": 10**6, "миллиард": 10**9}, "ru": {"тысяч": 10**3, "миллионов": 10**6}}
DENOMINATORS = {"kk": {10: "оннан", 100: "жүзден", 1000: "мыңнан"}, "ru": {10: "десятых", 100: "сотых"}}


def spoken_with_amounts(rng, lang):
    """A random phrase, put together without the package's own spelling, and the amounts that it means."""

    def say(number):
        return num2words(number, lang={"kk": "kz"}.get(lang, lang))

    word, scale = rng.choice([("", 1), *SCALES[lang].items()])
    count = rng.randint(2, rng.choice([9, 99, 999]))
    kind = rng.choice(["whole", "decimal", "half", "fraction", "range", "full range", "from to"])
    if kind == "whole":
        number = rng.randrange(10 ** rng.randint(1, 12))
        return say(number), [number]
    if kind == "decimal":
        parts, name = rng.choice(list(DENOMINATORS[lang].items()))
        numerator = rng.randrange(1, parts)
        decimals = f"бүтін {name} {say(numerator)}" if lang == "kk" else f"целых {say(numerator)} {name}"
        return f"{say(count)} {decimals} {word}", [(count + Fraction(numerator, parts)) * scale]
    if kind == "half":
        half = "жарым" if lang == "kk" else "с половиной"
        return f"{say(count)} {half} {word}", [(count + Fraction(1, 2)) * scale]
    if kind == "fraction":
        parts, name = rng.choice(list(DENOMINATORS[lang].items()))
        numerator = rng.randrange(1, 10)
        if lang == "ru":
            return f"{say(numerator)} {name}", [Fraction(numerator, parts)]
        return f"оннан {say(numerator)}", [Fraction(numerator, 10)]
    step = rng.choice([1, 10, 100])
    low, high = (step * digit for digit in sorted(rng.sample(range(2, 10), 2)))
    if kind == "from to":
        link = "немесе" if lang == "kk" else "или"
        return f"{say(low)} {link} {say(high)} {word}", [low * scale, high * scale]
    return f"{say(low)} {word if kind == 'full range' else ''} {say(high)} {word}", [low * scale, high * scale]


def amounts_in(written, lang):
    """What a reader takes the digits for. The scale word after a pair of numbers belongs to both."""
    *_, last_word = written.split()
    scales = [size for word, size in SCALES[lang].items() if word[:8] == last_word[:8]] or [1]
    return [Fraction(digits.replace(",", ".")) * scales[0] for digits in re.findall(r"\d+(?:,\d+)?", written)]


@pytest.mark.parametrize("lang", ["kk", "ru"])
def test_writing_digits_never_changes_an_amount(lang):
    rng, converted = random.Random(0), 0
    for _ in range(3000):
        phrase, amounts = spoken_with_amounts(rng, lang)
        written = with_digits(f"{phrase} доллар", lang).removesuffix(" доллар")
        if written.split() != phrase.split():
            assert amounts_in(written, lang) == amounts, (phrase, written)
            converted += 1
    assert converted > 1500


@given(st.lists(st.sampled_from(VOCABULARY), max_size=12))
@settings(max_examples=500)
def test_any_string_of_number_words_is_covered_once_and_in_order(words):
    forms = list(written_forms(words, "kk"))
    assert [0, *(stop for _, stop, _ in forms)] == [*(start for start, _, _ in forms), len(words)]
    assert all(len(text.split()) == 1 for _, _, text in forms)
