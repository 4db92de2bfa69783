"""Properties of the caption editor's data model under random edits. The browser only runs the JavaScript."""

import base64
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysubs2
import pytest
import soundfile
from editor_page import make_page, watched_context
from hypothesis import given, settings
from hypothesis import strategies as st

MIN_DURATION_MS = 700
EDITS = ["type", "overwrite", "confirm", "speaker", "split", "join", "add", "remove", "start", "end", "restore"]
EDITS += ["replace", "reopen", "undo", "redo"]
WORDS = st.sampled_from(["ал", "алма", "бала,", "Қанағаттандырылмағандық", "12", "<b>", "&amp;", "[a]:", "-->", "{x}"])
TEXTS = st.builds(lambda words, times: " ".join(words * times), st.lists(WORDS, max_size=4), st.sampled_from([1, 9]))
EDIT_LISTS = st.lists(
    st.tuples(st.sampled_from(EDITS), st.integers(0, 9), st.floats(0, 1), TEXTS), min_size=4, max_size=20
)


@st.composite
def recognised_cues(draw, gaps):
    cues = []
    time = 0
    for _ in range(draw(st.integers(1, 5))):
        start = time = max(0, time + draw(gaps))
        words = []
        for text in draw(st.lists(WORDS, min_size=1, max_size=6)):
            words.append([text, time, time + draw(st.sampled_from([400, 20, 900])), draw(st.sampled_from([0.3, 1]))])
            time = words[-1][2]
        cues.append({"start": start, "end": time, "speaker": draw(st.sampled_from([None, "S1", "S2"])), "words": words})
    return cues


@pytest.fixture(scope="module")
def run_edits(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    soundfile.write(folder / "a.wav", np.zeros(8000), 8000)
    make_page([], 1, folder / "a.wav", folder / "a.html")
    driver = base64.b64encode(Path(__file__).with_name("editor_model.js").read_bytes()).decode()
    with watched_context(browser) as context:
        page = context.new_page()
        page.goto((folder / "a.html").as_uri())
        page.evaluate("async url => { window.model = await import(url) }", f"data:text/javascript;base64,{driver}")
        yield lambda *arguments: json.loads(
            page.evaluate("json => model.run(...JSON.parse(json))", json.dumps(arguments))
        )


def assert_sane(spans, duration, may_overlap):
    assert all(isinstance(time, int) for span in spans for time in span)
    assert all(start >= 0 and start + MIN_DURATION_MS <= end <= duration for start, end in spans)
    for (start, end), (next_start, _) in pairwise(spans):
        assert next_start >= (start if may_overlap else end)


@pytest.mark.parametrize("may_overlap", [False, True], ids=["in turn", "overlapping"])
def test_any_edits_keep_times_sane_can_be_undone_and_read_back(run_edits, may_overlap):
    gaps = st.sampled_from([0, 100, 3000, -1000] if may_overlap else [0, 100, 3000])

    @settings(max_examples=100)
    @given(recognised_cues(gaps), st.sampled_from([0, 2000]), EDIT_LISTS)
    def check(cues, silence_at_end, edits):
        result = run_edits(cues, max(cue["end"] for cue in cues) + silence_at_end, edits)
        original, *_, edited = result["states"]
        for state in result["states"]:
            assert_sane([(each["start"], each["end"]) for each in state["captions"]], original["duration"], may_overlap)
            assert len({each["id"] for each in state["captions"]}) == len(state["captions"])
        for caption, words in zip(edited["captions"], result["words"], strict=True):
            times = [caption["start"], *(word[edge] for word in words for edge in ("start", "end")), caption["end"]]
            assert times == sorted(times)
        assert result["undone"] == original
        assert result["redone"] == result["reloaded"] == edited

        from_srt, from_vtt = result["readBack"]
        assert from_srt == from_vtt
        spans = [(cue["start"], cue["end"]) for cue in from_srt]
        assert_sane(spans, original["duration"], may_overlap)
        saved, typed = (
            [(word, each["speaker"]) for each in captions for word in each["text"].split()]
            for captions in (from_srt, edited["captions"])
        )
        assert sorted(saved, key=str) == sorted(typed, key=str) if may_overlap else saved == typed
        with_text = [each for each in edited["captions"] if each["text"]]
        assert {each["start"] for each in with_text} <= {start for start, _ in spans}
        assert {each["end"] for each in with_text} <= {end for _, end in spans}
        for form, text in result["files"].items():
            assert [(event.start, event.end) for event in pysubs2.SSAFile.from_string(text, format_=form)] == spans

    check()
