import pytest

from espnet_avsr.text.capitals import without_stray_capitals
from espnet_avsr.text.sentence_ends import ends_sentence


@pytest.mark.parametrize(
    ("segments", "mended"),
    [
        ("He came, | And sat down.", "He came, and sat down."),
        ("Ол келді, Бірақ кетті.", "Ол келді, бірақ кетті."),
        ("The horses ran, | Horses do.", "The horses ran, horses do."),
        ("I saw John there, | John waved.", "I saw John there, John waved."),
        ("It rained, | Nobody came.", "It rained. Nobody came."),
        ("Well, | I know, | I'm here, | NATO too.", "Well, I know, I'm here, NATO too."),
        ('She said, "The end", Mr. Hope, Mary, A. Smith', 'She said, "The end", Mr. Hope, Mary, A. Smith'),
        ("We met, | Mr. Hope left.", "We met, Mr. Hope left."),
    ],
)
def test_no_stray_capital_follows_a_comma(segments, mended):
    words, starts = [], set()
    for segment in segments.split("|"):
        starts.add(len(words))
        words += segment.split()
    assert " ".join(without_stray_capitals(words, starts)) == mended


def test_sentence_ends():
    assert all(map(ends_sentence, ["келді.", "ме?", 'go!"', "I.", "no.", "1991."]))
    assert not any(map(ends_sentence, ["Mr.", '"Mrs.', "Қ.", "Н.Ә.", "т.б.", "U.S.", "ул.", "ж.", "келді,"]))
