"""The caption editor in a real browser, used as a person would use it."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from editor_page import make_page, segment, watched_context
from playwright.sync_api import expect
from tiny import ROOT

from espnet_avsr import Segment, Word
from espnet_avsr.curation.subtitles import read_cues

SECONDS = 120
TEXTS = ["бүгін ауа райы өте жақсы.", "ертең ауылға барамыз.", "Ауа таза."]
SEGMENTS = [
    segment("бүгін ауа* райы* өте жақсы.", 1.0),
    segment("ертең* ауылға барамыз.*", 6.0),
    segment("Ауа таза.", 12.0),
]
OLD_PAGE = json.loads((ROOT / "test/stored/page_edits_0.2.json").read_text("utf-8"))
MARKUP = ["</script><script>document.title='ran'</script>", "-->", "&amp;", "<b>"]
NAME = '<script>alert(1)<\\script> #1 50% "ә".mp4'


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    file = tmp_path_factory.mktemp("editor") / "talk.wav"
    soundfile.write(file, np.zeros(SECONDS * 8000), 8000)
    return file


@pytest.fixture(scope="module")
def shared_tab(browser):
    """One tab serves most tests, because starting a new one takes most of a test's time."""
    with watched_context(browser) as context:
        yield context.new_page()


@pytest.fixture
def open_editor(shared_tab, sound, tmp_path):
    def open_page(segments=SEGMENTS, recording=sound, duration=SECONDS):
        make_page(segments, duration, recording, tmp_path / "page.html")
        shared_tab.goto((tmp_path / "page.html").as_uri())
        return shared_tab

    yield open_page
    shared_tab.evaluate("addEventListener('pagehide', () => sessionStorage.clear()); localStorage.clear()")


@pytest.fixture
def page(open_editor):
    return open_editor()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def texts(page):
    return page.locator(".text").all_inner_texts()


def doubtful(page):
    return page.locator(".doubtful").all_inner_texts()


def video(page, expression):
    return page.evaluate(f"document.querySelector('video').{expression}")


def wait_for_video(page, condition):
    """Playwright's own wait_for_function uses eval, which the page's security policy forbids."""
    page.evaluate(f"""() => new Promise((resolve, reject) => {{
        const video = document.querySelector("video");
        const timer = setInterval(() => ({condition}) && resolve(clearInterval(timer)), 20);
        setTimeout(() => reject(new Error("the video never got there")), 60_000);
    }})""")


def click_word(page, word):
    page.locator(".text").get_by_text(word, exact=True).click()


def times(page):
    return page.input_value("#start"), page.input_value("#end")


def save(page, folder, form="srt"):
    with page.expect_download() as download:
        press(page, "Control+s" if form == "srt" else "Control+Shift+s")
    assert download.value.suggested_filename.endswith(f".{form}")
    download.value.save_as(folder / f"saved.{form}")
    return folder / f"saved.{form}"


def test_undo_works_after_leaving_a_caption_and_after_a_reload(page):
    press(page, "Alt+ArrowDown")
    page.keyboard.type("күн")
    press(page, "Tab Shift+Tab Control+z")
    assert (texts(page), doubtful(page)[:2]) == (TEXTS, ["ауа", "райы"])
    press(page, "Control+y Tab End")
    page.keyboard.type(" иә")
    press(page, "Enter")
    page.reload()
    edited = ["бүгін күн райы өте жақсы.", "ертең ауылға барамыз. иә", TEXTS[2]]
    assert texts(page) == edited
    press(page, "Control+z")
    assert texts(page) == [edited[0], *TEXTS[1:]]
    press(page, "Control+z")
    assert texts(page) == TEXTS
    press(page, "Control+Shift+z Control+Shift+z")
    assert texts(page) == edited


def test_the_caret_stays_through_a_switch_of_windows(page):
    press(page, "Alt+ArrowDown ArrowRight")
    page.keyboard.type(" мен ")
    page.evaluate(
        "const field = document.activeElement; field.blur(); dispatchEvent(new Event('focus')); field.focus()"
    )
    page.keyboard.type("су")
    assert texts(page)[0] == "бүгін ауа мен су райы өте жақсы."


def test_an_input_method_and_pasted_lines(page):
    press(page, "Alt+ArrowDown")
    session = page.context.new_cdp_session(page)
    for text in ("к", "кү"):
        session.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
    session.send("Input.insertText", {"text": "күн"})
    page.evaluate("document.execCommand('insertText', false, ' бір\\nекі')")
    page.keyboard.type("!")
    assert texts(page)[0] == "бүгін күн бір екі! райы өте жақсы."


def test_two_tabs_keep_both_edits(page, tmp_path):
    other = page.context.new_page()
    other.goto(page.url)
    page.locator(".text").nth(0).fill("бірінші")
    other.locator(".text").nth(1).fill("екінші")
    expect(other.locator(".text").nth(0)).to_have_text("бірінші", timeout=60_000)
    other.locator(".text").nth(0).focus()
    press(other, "End")
    other.keyboard.type(" сөз")
    expect(page.locator(".text").nth(0)).to_have_text("бірінші сөз", timeout=60_000)
    other.close()
    press(page, "Control+z")  # it must not take back what the other tab typed
    assert "another tab" in page.inner_text("#notice")
    assert [cue.text for cue in read_cues(save(page, tmp_path))] == ["бірінші сөз", "екінші", TEXTS[2]]


def test_missed_words_get_time_to_be_read(page, tmp_path):
    page.locator(".text").nth(1).focus()
    press(page, "End")
    page.keyboard.insert_text(" сөз" * 25)
    assert "saved as 2 captions" in page.locator(".warning").nth(1).inner_text()
    cues = read_cues(save(page, tmp_path))
    assert " ".join(cue.text for cue in cues) == " ".join([*TEXTS[:2], *["сөз"] * 25, TEXTS[2]])
    assert len(cues) == 4
    assert all(one.end <= other.start for one, other in pairwise(cues))
    assert all(len(cue.text) / (cue.end - cue.start) * 1000 < 21 for cue in cues)
    assert (cues[0].start, cues[-1].start) == (900, 11900)


def test_words_between_two_corrections_keep_their_marks_and_times(page):
    page.locator(".text").first.fill("кеше кешке ауа райы өте жаман")
    assert doubtful(page)[:2] == ["ауа", "райы"]
    click_word(page, "райы")
    assert video(page, "currentTime") == pytest.approx(2.0)


def test_each_doubtful_word_comes_in_turn(open_editor):
    at_one_time = [Word(text, 0.0, 0.0, 0.1) for text in ("а", "б", "в.")]
    page = open_editor([Segment(0, 0, "а б в.", ("audio",), tuple(at_one_time)), *SEGMENTS])
    video(page, "currentTime = 7")
    visited = []
    for key in [*["Alt+ArrowDown"] * 8, "Alt+ArrowUp", "Alt+ArrowUp"]:
        press(page, key)
        visited.append(page.evaluate("getSelection().toString()"))
    assert visited == ["а", "б", "в.", "ауа", "райы", "ертең", "барамыз.", "а", "барамыз.", "ертең"]
    click_word(page, "өте")
    press(page, "Enter")
    page.click("#next")
    assert page.evaluate("getSelection().toString()") == "ертең"


def test_the_list_follows_the_recording_while_nobody_types(open_editor):
    page = open_editor([segment(f"сөз{number} бар.", 2.0 * number) for number in range(55)])
    click_word(page, "сөз1")
    assert video(page, "currentTime") == pytest.approx(2.0)
    press(page, "Escape")
    video(page, "currentTime = 80")
    expect(page.get_by_text("сөз41", exact=True)).to_be_in_viewport(timeout=60_000)
    page.wait_for_selector(".cue.now span.now")
    page.keyboard.type("x")
    expect(page.locator(".text").nth(1)).to_be_in_viewport()


def test_playing_one_caption_at_another_speed(page):
    click_word(page, "таза.")
    press(page, "Alt+. Alt+. Alt+. Alt+. Alt+, Control+Enter")
    expect(page.locator("#speed")).to_have_value("1.5")
    wait_for_video(page, "video.paused && video.currentTime > 13")
    assert video(page, "currentTime") < 60


def test_split_join_add_delete_and_restore_by_keyboard(page, tmp_path):
    press(page, "Alt+ArrowDown Alt+ArrowDown ArrowLeft Shift+Enter")
    assert (texts(page)[:2], times(page)) == (["бүгін ауа", "райы өте жақсы."], ("00:01.950", "00:03.700"))
    press(page, "Alt+j")
    assert texts(page)[1] == "райы өте жақсы. ертең ауылға барамыз."
    assert doubtful(page) == ["ауа", "райы", "ертең", "барамыз."]
    press(page, "Alt+n")
    page.keyboard.type("жаңа")
    press(page, "Tab Alt+x")
    page.reload()
    assert [(cue.start, cue.end, cue.text) for cue in read_cues(save(page, tmp_path))] == [
        (900, 1950, "бүгін ауа"),
        (1950, 7700, "райы өте жақсы. ертең ауылға барамыз."),
        (7700, 9700, "жаңа"),
    ]
    page.locator(".text").first.fill("қате")
    assert page.inner_text("#recognised") == "бүгін ауа"
    press(page, "Alt+r")
    assert texts(page)[0] == "бүгін ауа"
    press(page, "Shift+Enter")
    assert "between two of its words" in page.inner_text("#notice")
    page.get_by_text("Restore all…").click()
    press(page, "Enter")
    assert (texts(page), page.locator(".edited").count()) == (TEXTS, 0)
    press(page, "Control+z")
    assert texts(page)[2] == "жаңа"


def test_retiming_and_the_mark_on_fast_captions(page):
    click_word(page, "ауылға")
    press(page, "Alt+t")
    page.keyboard.type("3,5")
    press(page, "Tab Tab ArrowUp Enter")
    assert times(page) == ("00:03.500", "00:07.800")
    press(page, "Shift+Tab")
    assert times(page) == ("00:00.900", "00:03.500")
    assert page.locator(".fast").count() == 0
    video(page, "currentTime = 1")
    press(page, "Alt+]")
    assert times(page) == ("00:00.900", "00:01.600")
    assert "36 characters a second" in page.locator(".fast .warning").inner_text()
    press(page, "Tab Tab Alt+w")
    for typed, reason in (("soon", "Write a time"), ("9:00", "outside the recording"), ("8", "no room")):
        press(page, "Alt+t")
        page.keyboard.type(typed)
        press(page, "Enter")
        assert reason in page.inner_text("#notice")
        assert times(page) == ("00:00.900", "00:01.600")


def test_find_and_replace(page):
    press(page, "Control+h")
    page.keyboard.type("ау")
    assert page.inner_text("#match-count") == "1 of 3"
    page.keyboard.type("а")
    press(page, "Enter Tab")
    page.keyboard.type("$& су")
    press(page, "Enter")
    assert texts(page) == [*TEXTS[:2], "$& су таза."]
    press(page, "Control+z")
    page.fill("#query", "АУА")
    page.fill("#replacement", "күн")
    press(page, "Control+Enter")
    assert texts(page) == ["бүгін күн райы өте жақсы.", TEXTS[1], "күн таза."]
    press(page, "Control+z")
    assert texts(page) == TEXTS
    for query, option, count in (("Ауа", "#match-case", "1 of 1"), ("ау", "#whole-words", "Found: 0")):
        page.fill("#query", query)
        page.check(option)
        assert page.inner_text("#match-count") == count
    press(page, "Escape")
    assert page.locator("#findbar").is_hidden()
    assert video(page, "paused")


def test_speakers_are_changed_and_saved(open_editor, tmp_path):
    page = open_editor([segment("бір.", 1, "S1"), segment("екі.", 3, "S1"), segment("үш.", 5, "S2")])
    click_word(page, "бір.")
    press(page, "Alt+p")
    page.keyboard.type("Айгүл <&>")
    press(page, "Tab Tab Enter Tab Alt+p")
    assert page.locator(".speaker").all_inner_texts() == ["Айгүл <&>", "Айгүл <&>", "S2"]
    page.keyboard.type("S2")
    press(page, "Enter")
    lines = {form: save(page, tmp_path, form).read_text().splitlines() for form in ("srt", "vtt")}
    assert lines["srt"][2::4] == ["[Айгүл &lt;&&gt;]: бір.", "[S2]: екі.", "үш."]
    assert lines["vtt"][3::3] == ["<v Айгүл &lt;&amp;&gt;>бір.", "<v S2>екі.", "<v S2>үш."]


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_unedited_captions_are_saved_as_transcribe_writes_them(form, open_editor, sound, tmp_path):
    long = segment("ертең таңертең біз бәріміз бірге ауылға барамыз, сосын кешке қарай қалаға қайтып келеміз.", 20)
    segments = [*SEGMENTS, long, segment(r"R&D <i> {\an8} &amp; -->", 40, "S1"), segment("Иә.", 50, "S2")]
    page = open_editor(segments)
    transcript = make_page(segments, SECONDS, sound, tmp_path / "same.html")
    assert save(page, tmp_path, form).read_text() == transcript.render(form)


def test_a_saved_file_opens_again(page, tmp_path):
    page.locator(".text").first.fill("бүгін ауа райы жаман")
    windows_form = "\ufeff" + save(page, tmp_path).read_text().replace("\n", "\r\n")
    press(page, "Control+z")
    for content, notice in (
        (windows_form[1:].encode("kz1048"), "not UTF-8"),
        (b"some text", "not SRT"),
        (windows_form.replace("00:00:1", "01:00:1").encode(), "belongs to another"),
        (windows_form.encode(), "Opened"),
    ):
        assert texts(page) == TEXTS
        page.set_input_files("#subtitle-file", {"name": "a.srt", "mimeType": "text/plain", "buffer": content})
        expect(page.locator("#notice")).to_contain_text(notice, timeout=60_000)
    assert (texts(page)[0], doubtful(page)[:2]) == ("бүгін ауа райы жаман", ["ауа", "райы"])
    assert page.locator(".edited").count() == 1


@pytest.fixture
def open_after_version_0_2(open_editor, sound, tmp_path):
    """Opens a page of the words that OLD_PAGE was made from, after `change`, in a browser that has its edits."""

    def open_page(change):
        words = tuple(change([Word(*word) for word in OLD_PAGE["words"]]))
        spoken = Segment(0, OLD_PAGE["duration"], " ".join(word.text for word in words), ("audio",), words)
        page = open_editor([spoken], Path(shutil.copy(sound, tmp_path / OLD_PAGE["file"])), OLD_PAGE["duration"])
        page.evaluate("entries => Object.assign(localStorage, entries)", OLD_PAGE["localStorage"])
        page.reload()
        return page

    return open_page


def test_edits_that_version_0_2_stored_open(open_after_version_0_2):
    page = open_after_version_0_2(lambda words: words)
    assert " ".join(texts(page)).split() == OLD_PAGE["text"].split()
    assert set(OLD_PAGE["doubtful"]) <= set(doubtful(page))
    assert "Сау" not in doubtful(page)  # its caption was confirmed
    assert page.locator("#old-edits").is_hidden()
    page.locator(".text").first.focus()
    press(page, "Alt+r")
    page.reload()  # the old edits are taken over only once
    assert texts(page)[0].startswith("Бүгін ауа райы жақсы.")


def test_they_are_offered_if_a_new_recognition_has_other_times_and_one_more_caption(open_after_version_0_2):
    page = open_after_version_0_2(
        lambda words: [Word("Ал.", 0, 0.2, 1), *(replace(w, start=w.start + 1.01, end=w.end + 1.01) for w in words)]
    )
    assert page.locator(".edited").count() == 0
    page.click("#old-edits button")
    assert page.locator("#old-edits").is_hidden()
    page.reload()
    assert " ".join(texts(page)).split() == ["Ал.", *OLD_PAGE["text"].split()]


def test_they_are_not_offered_for_another_recording(open_after_version_0_2):
    page = open_after_version_0_2(lambda words: [replace(word, text=f"х{word.text}") for word in words])
    assert (page.locator(".edited").count(), page.locator("#old-edits").is_hidden()) == (0, True)


def test_a_full_storage_loses_nothing_and_says_so(page, tmp_path):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') } }")
    page.locator(".text").first.fill("бір")
    assert page.locator("#unsaved").is_visible()
    assert read_cues(save(page, tmp_path))[0].text == "бір"


def test_clearing_the_browsers_data_with_the_page_open_loses_nothing(page, tmp_path):
    page.locator(".text").first.fill("бір")
    page.evaluate("localStorage.clear()")
    assert read_cues(save(page, tmp_path))[0].text == "бір"


def test_a_caption_is_added_at_the_caret_or_the_player_whichever_moved_last(page):
    page.locator(".text").nth(1).focus()
    press(page, "Alt+n")
    assert times(page) == ("00:07.700", "00:09.700")
    video(page, "currentTime = 30")
    wait_for_video(page, "!video.seeking")
    press(page, "Alt+n")
    assert times(page) == ("00:30.000", "00:32.000")


def test_a_recording_with_no_speech_can_be_captioned(open_editor, tmp_path):
    page = open_editor([])
    press(page, "Alt+x")
    assert "Choose a caption" in page.inner_text("#notice")
    press(page, "Alt+n")
    page.keyboard.type("бір")
    assert [(cue.start, cue.end, cue.text) for cue in read_cues(save(page, tmp_path))] == [(0, 2000, "бір")]


def test_every_language_has_every_message(page):
    messages = page.evaluate("import('editor/messages.js').then(module => module.MESSAGES)")
    names = page.evaluate(
        r"all => all.map(own => Object.entries(own).map(([k, m]) => [k, m.match(/{\w+}/g)?.sort()]))",
        list(messages.values()),
    )
    assert list(messages) == ["en", "kk", "ru"]
    assert names[0] == names[1] == names[2]


def test_a_phone_shows_the_save_buttons_in_each_language(browser, data, tmp_path):
    make_page(SEGMENTS, SECONDS, data / "awkward/reference.mp4", tmp_path / "page.html")
    with watched_context(browser, viewport={"width": 360, "height": 640}, locale="kk-KZ") as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        wait_for_video(page, "video.videoWidth === 360")
        assert page.inner_text("#srt") == "SRT сақтау"
        for language in ("en", "kk", "ru"):
            page.select_option("#language", language)
            for selector in ("#srt", "#vtt", "#next", "#end", "video", ".cue >> nth=2"):
                expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.reload()
        assert page.inner_text("#srt") == "Сохранить SRT"


def test_shortcuts_work_on_a_kazakh_keyboard(page):
    page.locator(".text").first.fill("бір")
    page.locator(".text").first.dispatch_event("keydown", {"key": "я", "code": "KeyZ", "ctrlKey": True})
    assert texts(page) == TEXTS


def test_markup_in_words_and_file_names_stays_text(open_editor, sound, tmp_path):
    page = open_editor([segment(" ".join(MARKUP), 1, speaker=MARKUP[0])], Path(shutil.copy(sound, tmp_path / NAME)))
    assert page.title() == page.inner_text("h1") == NAME
    assert " ".join(texts(page)).split() == MARKUP
    assert page.locator(".speaker").first.text_content() == MARKUP[0]
    wait_for_video(page, f"video.duration === {SECONDS}")


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_saved_captions_become_training_data(form, open_editor, data, tmp_path, cli):
    recording = data / "awkward/reference.mp4"
    page = open_editor(
        [segment("bin blew.*", 0.5, None, 0.3), segment("at f three soon.", 1.3, None, 0.25)], recording, 3
    )
    press(page, "Alt+ArrowDown")
    page.keyboard.type("blue.")
    for name in ("Айгүл", "Dr. Smith"):
        press(page, "Alt+p")
        page.keyboard.type(name)
        press(page, "Enter Tab")
    cli("corpus", "import", recording, save(page, tmp_path, form), "--out", tmp_path / "corpus", "--nj", 1)
    transcripts = {file.parent.name: file.read_text() for file in tmp_path.glob("corpus/*/*.txt")}
    assert transcripts == {"Айгүл": "bin blue.\n", "Dr._Smith": "at f three soon.\n"}


def test_a_format_that_browsers_cannot_play_gets_a_copy(open_editor, data, tmp_path):
    page = open_editor([segment("a", 0.1)], data / "grid_other/swiz3n.mpg", 3)
    wait_for_video(page, "video.videoHeight === 288")
    assert page.locator("#trouble").is_hidden()
    (tmp_path / "page.preview.mp4").unlink()
    page.reload()
    page.wait_for_selector("#trouble")
