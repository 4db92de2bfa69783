import shutil
import subprocess
from pathlib import Path

import pytest

from espnet_avsr import Segment, Transcript, Word
from espnet_avsr.curation.subtitles import read_cues

MARKUP = ["</script><script>document.title='ran'</script>", "-->", "&amp;", "<b>"]
NAME = '<script>alert(1)<\\script> #1 50% "ә".mp4'


def transcript_of(*words, duration=3.0, file=None):
    words = tuple(Word(*word) for word in words)
    text = " ".join(word.text for word in words)
    return Transcript(text, ("audio",), None, duration, (Segment(0, duration, text, ("audio",), words),), file=file)


def test_srt_by_hand():
    transcript = transcript_of(
        ("Сәлем.", 0.5, 0.9, 1), ("Қалай", 3661.0, 3661.4, 1), ("сіз?", 3661.4, 3662.0, 1), duration=3662.1
    )
    expected = "1\n00:00:00,400 --> 00:00:01,400\nСәлем.\n\n2\n01:01:00,900 --> 01:01:02,100\nҚалай сіз?\n"
    assert transcript.render("srt") == f"{expected}\n"


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_markup_stays_text(form, tmp_path):
    words = ["<i>a</i>", "-->", "&amp;", "R&D"]
    transcript_of(*((w, 0.1, 0.2, 1) for w in words)).write(file := tmp_path / f"a.{form}")
    assert [cue.text for cue in read_cues(file)] == [" ".join(words)]
    assert "{\\" not in transcript_of((r"{\an8}", 0.1, 0.2, 1)).render("srt")


def test_sclite_reads_the_ctm(tmp_path):
    transcript_of(("a", 0.1, 0.5, 0.9), ("x", 0.5, 1, 0.2), file=Path("my talk.mp4")).write(tmp_path / "a.ctm")
    (tmp_path / "a.stm").write_text("my_talk 1 s 0 3 a b\n")
    command = [
        *(["sctk"] if shutil.which("sctk") else []),
        "sclite",
        "-r",
        "a.stm",
        "stm",
        "-h",
        "a.ctm",
        "ctm",
        "-o",
        "pra",
        "stdout",
    ]
    assert "(#C #S #D #I) 1 1 0 0" in subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.fixture
def page(browser, data, tmp_path):
    shutil.copy(data / "awkward/reference.mp4", tmp_path / NAME)
    words = [("bin", 0.5, 0.7, 1), ("blew.", 0.7, 1.0, 0.3), ("at", 1.2, 1.3, 1), ("f.", 1.3, 1.5, 0.5)]
    transcript_of(*words, *((w, 2.2, 2.4, 1) for w in MARKUP), file=tmp_path / NAME).write(tmp_path / "out/page.html")
    context, trouble = browser.new_context(), []
    page = context.new_page()
    page.on("dialog", trouble.append)
    page.on("pageerror", trouble.append)
    page.on(
        "request", lambda request: request.url.startswith(("file:", "blob:", "data:")) or trouble.append(request.url)
    )
    page.goto((tmp_path / "out/page.html").as_uri())
    page.wait_for_function("document.querySelector('video').videoWidth === 360")
    yield page
    context.close()
    assert not trouble


def time_of(page):
    return page.evaluate("document.querySelector('video').currentTime")


def test_the_page_shows_markup_as_text_and_marks_doubtful_words(page):
    assert page.title() == page.inner_text("h1") == NAME
    assert " ".join(page.locator(".text").all_inner_texts()).split() == ["bin", "blew.", "at", "f.", *MARKUP]
    assert page.locator(".doubtful").all_inner_texts() == ["blew.", "f."]


def test_a_click_seeks_and_the_words_follow_the_video(page):
    page.get_by_text("at", exact=True).click()
    assert time_of(page) == pytest.approx(1.2)
    page.wait_for_selector("span.now:text-is('at')")
    page.keyboard.press("Escape")
    page.wait_for_selector("span.now:text-is('<b>')")


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_edits_by_keyboard_survive_a_reload_and_become_training_data(form, page, tmp_path, cli):
    page.keyboard.press("Alt+ArrowDown")
    page.keyboard.type("blue <i>")
    page.reload()
    assert page.locator(".text").first.inner_text() == "bin blue <i>"
    page.locator(".text").first.focus()
    for key in ("Enter", "Enter"):  # the second caption is right as it is
        page.keyboard.press(key)
    for key in ("Control+a", "Delete", "Tab", "Control+a", "Delete"):
        page.keyboard.press(key)
    page.reload()
    assert page.locator(".doubtful").count() == 0
    with page.expect_download() as download:
        page.keyboard.press("Control+s") if form == "srt" else page.click("#vtt")
    download.value.save_as(saved := tmp_path / f"saved.{form}")
    assert download.value.suggested_filename.endswith(f".{form}")
    assert [cue.text for cue in read_cues(saved)] == ["bin blue <i>", "at f."]
    cli("corpus", "import", tmp_path / NAME, saved, "--out", tmp_path / "corpus", "--speaker", "s", "--nj", 1)
    assert [file.read_text() for file in sorted(tmp_path.glob("corpus/s/*.txt"))] == ["bin blue <i>\n", "at f.\n"]


def test_a_caption_that_outgrows_two_lines_is_saved_as_several(page, tmp_path):
    page.locator(".text").first.fill("сөз " * 30)
    with page.expect_download() as download:
        page.click("#srt")
    download.value.save_as(tmp_path / "saved.srt")
    first, second, *_ = read_cues(tmp_path / "saved.srt")
    assert (first.text.count("сөз"), second.text.count("сөз"), first.end) == (20, 10, second.start)


def test_a_format_that_browsers_cannot_play_gets_a_copy(browser, data, tmp_path):
    transcript_of(("a", 0.1, 0.2, 1), file=data / "grid_other/swiz3n.mpg").write(tmp_path / "a.html")
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').videoHeight === 288")
    assert page.locator("#trouble").is_hidden()
    (tmp_path / "a.preview.mp4").unlink()
    page.reload()
    page.wait_for_selector("#trouble")
