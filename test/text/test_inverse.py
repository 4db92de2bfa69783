import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from espnet_avsr.text.inverse import with_digits
from espnet_avsr.text.normalize import normalize

LANGS = st.sampled_from(["kk", "ru"])
NUMBERS = st.one_of(st.integers(0, 2200), st.integers(0, 10**14))


@settings(max_examples=400)
@given(NUMBERS, LANGS)
def test_spelling_a_number_and_reading_it_back_is_the_identity(number, lang):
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
    ],
)
def test_words_that_are_not_numbers_stay(text):
    assert with_digits(text, "kk") == text


@given(st.text(), LANGS)
def test_any_text_without_number_words_is_unchanged(text, lang):
    assert with_digits(text, lang) == " ".join(text.split())
