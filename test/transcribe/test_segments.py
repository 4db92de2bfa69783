import re
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import frames_of

from espnet_avsr import Recognizer
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.sound import read_sound
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.transcribe.pauses import cut, runs_of
from espnet_avsr.transcribe.recording import open_recording

STRETCHES = st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(8, 700)), min_size=1, max_size=12)


@given(STRETCHES, st.integers(25, 500), st.booleans())
def test_segments_are_short_apart_and_hold_all_the_voice(stretches, longest, masked):
    voice, lips = (
        np.repeat([float(each[side]) for each in stretches], [each[2] for each in stretches]) for side in (0, 1)
    )
    segments, covered = cut(voice, lips, np.full(len(voice), masked), longest, 17), np.zeros(len(voice), bool)
    for segment in segments:
        assert 0 <= segment.start < segment.stop <= min(segment.start + longest, len(voice))
        covered[segment.start : segment.stop] = True
    assert all(one.stop <= other.start for one, other in pairwise(segments))
    assert covered[(lips > 0) & (masked | (voice > 0))].all()
    # Where the lips set the pauses of an unbroken voice, a scrap of it may be left beside a full segment.
    assert all(stop - start < (8 if lips.any() else 1) for start, stop in runs_of((voice > 0) & ~covered))
    assert bool(segments) == bool(voice.any() or (masked and lips.any()))


@pytest.fixture(scope="module")
def reference(data):
    return frames_of(data / "awkward/reference.mp4"), np.resize(read_sound(str(data / "awkward/reference.mp4")), 48_000)


def excerpts_of(images, sound, folder):
    write_video(
        file := folder / "long.mp4", (av.VideoFrame.from_ndarray(x).reformat(format="yuv420p") for x in images), sound
    )
    with open_recording(file, ModelInfo(pixels=Pixels(48, True), longest=3.0)) as recording:
        return list(recording.excerpts())


@pytest.mark.parametrize("sound", ["none", "roar", "speech"])
def test_moving_lips_are_speech_where_it_cannot_be_heard(sound, reference, tmp_path):
    (images, speech), rng = reference, np.random.default_rng(0)
    tracks = {
        "none": np.zeros(0),
        "roar": rng.normal(0, 0.2, 192_000),
        "speech": np.r_[speech, rng.normal(0, 1e-3, 144_000)],
    }
    excerpts = excerpts_of([*images, *images[-1:] * 75] * 2, tracks[sound], tmp_path)
    middles = [each.start + each.seconds / 2 for each in excerpts]
    assert middles == pytest.approx([1.4] if sound == "speech" else [1.4, 7.4], abs=0.5)  # in a quiet room, they chew


def test_where_no_face_shows_it_goes_on_by_ear_and_says_so(reference, model, tmp_path):
    images, speech = reference
    excerpts = excerpts_of(
        [*images, *[np.zeros_like(images[0])] * 125], np.r_[speech, np.zeros(32_000), speech], tmp_path
    )
    assert [each.streams for each in excerpts] == [("audio", "video"), ("audio",)]
    note = Recognizer.load(model).transcribe(tmp_path / "long.mp4").note
    assert re.fullmatch(r"no face in 1 segment, first at 0:0[45]\.\d; recognised from sound alone", note)


def test_each_segment_reads_the_face_that_speaks_in_it(reference, tmp_path):
    images, speech = reference
    dark, pause = [image // 2 for image in images], np.zeros(16_000)
    left, right = [*images, *images[-1:] * 100], [*dark[:1] * 100, *dark]
    excerpts = excerpts_of(
        [np.hstack(pair) for pair in zip(left, right, strict=True)], np.r_[speech, pause, speech], tmp_path
    )
    first, second = (each.clip.lips.mean() for each in excerpts)
    assert second == pytest.approx(first / 2, rel=0.15)


def test_frames_as_an_array_give_what_their_file_gives(model, tiny_corpus):
    recognizer, video = Recognizer.load(model), next(tiny_corpus.glob("*/*.mp4"))
    found = recognizer.transcribe(read_sound(str(video)), video=np.repeat(frames_of(video), 2, 0), fps=50)
    assert (found.text[:30], found.streams) == (recognizer.transcribe(video).text[:30], ("audio", "video"))
    assert recognizer.transcribe(video=np.array(frames_of(video))).streams == ("video",)
