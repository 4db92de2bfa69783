"""Making caption editor pages for tests, and opening them in a browser."""

from contextlib import contextmanager

from espnet_avsr import Segment, Transcript, Word


def segment(text, start, speaker=None, seconds_a_word=0.5):
    """Words at an even pace. One that ends in a star is doubtful."""
    words = []
    for number, word in enumerate(text.split()):
        word_start = round(start + number * seconds_a_word, 3)
        word_end = round(word_start + 0.8 * seconds_a_word, 3)
        words.append(Word(word.removesuffix("*"), word_start, word_end, 0.3 if word.endswith("*") else 1.0))
    return Segment(
        start, words[-1].end, " ".join(word.text for word in words), ("audio",), tuple(words), speaker=speaker
    )


def make_page(segments, duration, recording, page):
    text = " ".join(each.text for each in segments)
    transcript = Transcript(text, ("audio",), duration=duration, segments=tuple(segments), file=recording)
    transcript.write(page)
    return transcript


@contextmanager
def watched_context(browser, **options):
    """A browser profile in which a script error, an alert or a request to the network fails the test."""
    context = browser.new_context(**options)
    context.set_default_timeout(60_000)
    trouble = []
    context.on("weberror", lambda error: trouble.append(error.error))
    context.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else trouble.append(dialog))
    context.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or trouble.append(request)
    )
    yield context
    context.close()
    assert not trouble
