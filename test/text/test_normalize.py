import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr.text import LANGUAGES
from espnet_avsr.text.normalize import normalize

TYPED = st.lists(
    st.sampled_from([*"аәйёіһҚИ hicXVIə0159-.,%$()[]<>_'\u0301\u0306\u00ad\u200b", " жылы", "-ші", " года"])
)


def test_transcripts_as_people_type_them(data):
    rows = [line.split("\t") for line in (data / "awkward" / "transcripts.tsv").read_text("utf-8").splitlines()[1:]]
    assert len(rows) > 20
    assert [normalize(typed) for typed, _ in rows] == [expected for _, expected in rows]


@pytest.mark.parametrize(
    ("lang", "typed", "spoken"),
    [
        ("kk", "За\u0301мок зáмок café ЁЖ сëл", "замок замок café еж сел"),
        ("kk", "HАH, Шаhар, Googleда", "нан шаһар googleда"),
        ("kk", "<noise> бір\u200bақ [күлкі] иә", "бірақ иә"),
        ("kk", "2 < 3 және 5 > 4", "екі үш және бес төрт"),
        ("kk", "1941–1945 жылдары", "бір мың тоғыз жүз қырық бірінші бір мың тоғыз жүз қырық бесінші жылдары"),
        ("kk", "90 жылдары", "тоқсаныншы жылдары"),
        ("kk", "2000 жыл бұрын", "екі мың жыл бұрын"),
        ("kk", "1500 жылдығы", "бір мың бес жүз жылдығы"),
        ("kk", "2020жылы", "екі мың жиырмасыншы жылы"),
        ("kk", "07.05.2021 жылы", "жетінші мамыр екі мың жиырма бірінші жылы"),
        ("kk", "1 қыркүйегінде", "бірінші қыркүйегінде"),
        ("kk", "5-сынып, 2-бөлім, 1-ақ", "бесінші сынып екінші бөлім бір ақ"),
        ("kk", "2-еуі 6-ауы 3-еуінің 40-ы 18-i", "екеуі алтауы үшеуінің қырқы он сегізі"),
        ("kk", "10-нан 100-деген 5-ке 1-іншіден", "оннан жүздеген беске біріншіден"),
        ("kk", "30%-ға, 0.25 %, $5", "отыз пайызға нөл бүтін жүзден жиырма бес пайыз бес доллар"),
        ("kk", "5%-ке 5%-і 5%-бен 1000-даған", "бес процентке бес проценті бес пайызбен мыңдаған"),
        ("kk", "1,2,3 және 4, 5", "бір екі үш және төрт бес"),
        ("kk", "1\u00a0000\u00a0000 1.000.000 007", "бір миллион бір миллион нөл нөл жеті"),
        ("kk", "ХХІ ғасырда, V ғасыр, 5 ғасыр бойы", "жиырма бірінші ғасырда бесінші ғасыр бес ғасыр бойы"),
        ("kk", "І. Жансүгіров, Х хромосома, COVID-19, 5G", "і жансүгіров х хромосома covid он тоғыз бес g"),
        ("ru", "В 1940 году, 7 мая", "в тысяча девятьсот сороковом году седьмого мая"),
        ("ru", "1% 2% 11% 3,5%", "один процент два процента одиннадцать процентов три целых пять десятых процента"),
        ("ru", "5-й 2-го 3-я 90-х 2-х XIX века", "пятый второго третья девяностых двух девятнадцатого века"),
        (
            "en",
            "Don't bin 21 'blue' 2nd, 1,000 3.14",
            "don't bin twenty one blue second one thousand three point one four",
        ),
    ],
)
def test_spoken_form(lang, typed, spoken):
    assert normalize(typed, lang) == spoken


@settings(max_examples=600)
@given(st.one_of(TYPED.map("".join), st.text()), st.sampled_from(LANGUAGES))
def test_any_text_gives_a_normal_form(text, lang):
    normal = normalize(text, lang)
    assert normalize(normal, lang) == normal == normalize(unicodedata.normalize("NFD", text), lang)
    assert not any(character.isdecimal() for character in normal)


@pytest.mark.parametrize("lang", LANGUAGES)
def test_a_very_long_number_is_read_digit_by_digit(lang):
    assert len(normalize("7" * 5000, lang).split()) == 5000
