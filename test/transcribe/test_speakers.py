"""Who speaks: faces, voices and channels."""

import json

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import frames_of

from espnet_avsr import Recognizer, Segment, UserError, Word
from espnet_avsr.face.extract import extract_lips
from espnet_avsr.media.crop_file import Pixels, load_crops
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.sound import read_sound
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.transcribe.clustering import Stretch, cluster_speakers
from espnet_avsr.transcribe.crosstalk import without_crosstalk
from espnet_avsr.transcribe.recording import open_recording
from espnet_avsr.transcribe.speakers import find_turns
from espnet_avsr.transcribe.voices import SAME_VOICE, embed_voice


@pytest.fixture(scope="module")
def grid(data):
    return Recognizer.load(data / "models/grid_0.2.zip")


@pytest.fixture(scope="module")
def people(data):
    """The frames and the sound of a man's sentence and of a woman's, three seconds each."""
    clips = [data / "awkward/reference.mp4", data / "grid_other/lrwp9a.mpg"]
    return [(frames_of(clip), np.resize(read_sound(str(clip)), 48_000)) for clip in clips]


def video(path, images, sound):
    write_video(path, (av.VideoFrame.from_ndarray(image).reformat(format="yuv420p") for image in images), sound)
    return path


def side_by_side(left, right):
    return [np.hstack(pair) for pair in zip(left, right, strict=True)]


def sides(turn):
    return ["left" if box.left + box.right < 1 else "right" for box in turn.faces]


def test_the_command_labels_json_and_captions(data, cli, tmp_path):
    file, model = data / "faults/two_in_shot.mp4", data / "models/grid_0.2.zip"
    cli("transcribe", file, "--model", model, "--speakers", "auto", "--format", "json,srt", "--out", tmp_path)
    segments = json.loads((tmp_path / "two_in_shot.json").read_text())["segments"]
    assert [(segment["speaker"], segment["streams"]) for segment in segments] == [
        (speaker, ["audio", "video"]) for speaker in ("S1", "S1", "S2")
    ]
    assert "[S2]: " in (tmp_path / "two_in_shot.srt").read_text()
    assert "speakers cannot be 0" in cli.refused("transcribe", file, "--model", model, "--speakers", "0")


@pytest.mark.parametrize("speakers", [0, -1, "two", 2.0, True])
def test_a_count_that_makes_no_sense_is_refused(speakers, grid):
    with pytest.raises(UserError, match="give auto, or their number"):
        grid.transcribe(np.zeros(99), speakers=speakers)


@pytest.mark.parametrize("late_samples", [0, 3200])
def test_a_listener_who_mouths_other_words_does_not_win(late_samples, people, tmp_path):
    (man, his_sound), (woman, her_sound) = people
    sound = np.roll(np.r_[his_sound, her_sound], late_samples)
    turns = find_turns(video(tmp_path / "a.mp4", side_by_side(man, woman) * 2, sound))
    assert [(turn.speaker, sides(turn)) for turn in turns] == [("S1", ["left"]), ("S2", ["right"])]


def test_stored_crops_are_of_the_face_that_agrees_with_the_sound(people, data, tmp_path):
    (man, his_sound), (woman, _) = people  # her lips move more than his
    crops = []
    for file in (video(tmp_path / "a.mp4", side_by_side(woman, man), his_sound), data / "awkward/reference.mp4"):
        extract_lips(file, tmp_path / "lips.mp4", 96)
        crops.append(load_crops(tmp_path / "lips.mp4", Pixels(96))[0].astype(int))
    assert np.abs(crops[0] - crops[1]).mean() < 4.5


def test_a_voice_over_beside_a_resting_face_gets_no_lips(people, grid, tmp_path):
    (man, _), (_, her_sound) = people
    transcript = grid.transcribe(video(tmp_path / "a.mp4", man[-1:] * 75, her_sound))
    assert (transcript.streams, transcript.note) == (("audio",), "no speaking face; recognised from sound alone")


def test_a_narrator_over_a_talking_face_gets_no_lips(people, data, tmp_path):
    (man, his_sound), _ = people
    narration = read_sound(str(sorted((data / "librispeech").rglob("*.flac"))[29]))[:96_000]
    first, *others = find_turns(video(tmp_path / "a.mp4", man * 3, np.r_[his_sound, narration]), speakers=1)
    (box,) = (box for turn in (first, *others) for box in turn.faces)
    assert box.start < 0.7
    assert 2 < box.end < 4


def test_a_speaker_is_followed_across_cuts_and_a_listener_in_between_gets_no_lips(people, tmp_path):
    (man, his_sound), (woman, _) = people
    wide_shot = side_by_side(man, woman[-1:] * 75)
    listener_alone = [np.pad(woman[-1] // 2, ((0, 0), (180, 180), (0, 0)))] * 75
    from_behind = side_by_side(woman[-1:] * 75, man)
    images = wide_shot + listener_alone + from_behind
    (turn,) = find_turns(video(tmp_path / "a.mp4", images, np.tile(his_sound, 3)))
    assert sides(turn) == ["left", "right"]
    assert (turn.faces[0].end, turn.faces[1].start) == pytest.approx((3, 6), abs=0.3)


def test_voices_alone_tell_the_turns_of_a_conversation(data, tmp_path):
    speakers = [sorted(folder.rglob("*.flac")) for folder in sorted((data / "librispeech").iterdir())[1:6:2]]
    order = [0, 1, 0, 2, 1, 2]
    sounds = [read_sound(str(speakers[speaker][turn]))[:64_000] for turn, speaker in enumerate(order)]
    soundfile.write(tmp_path / "a.wav", np.concatenate(sounds), 16_000)
    middles = (np.cumsum([len(sound) for sound in sounds]) - 24_000) / 16_000
    for count in ("auto", 3):
        turns = find_turns(tmp_path / "a.wav", count)
        found = [next(turn.speaker for turn in turns if turn.start <= time < turn.end) for time in middles]
        assert found == [f"S{speaker + 1}" for speaker in order]
    first, again, other = (
        embed_voice(np.concatenate([read_sound(str(file)) for file in files])[:200_000])
        for files in (speakers[0][:3], speakers[0][3:6], speakers[1][:3])
    )
    assert first @ again > SAME_VOICE > first @ other


def test_a_segment_is_split_where_the_speaker_changes(people, tmp_path):
    (_, his_sound), (_, her_sound) = people
    recognizer = Recognizer.load("facebook/wav2vec2-base-960h")
    sound = np.r_[his_sound[:36_000], her_sound[8000:]]
    (whole,) = recognizer.transcribe(sound).segments
    first, second = recognizer.transcribe(sound, speakers=2).segments
    assert (first.speaker, second.speaker, whole.speaker) == ("S1", "S2", None)
    assert first.words + second.words == whole.words
    assert first.end < 36_000 / 16_000 < second.start


def test_a_speaker_on_each_channel(data, grid):
    transcript = grid.transcribe(data / "faults/two_channels.wav", speakers="auto")
    said = [("S1", "set red at n nine soon"), ("S2", "bin blue at f three soon")]
    assert [(segment.speaker, segment.text) for segment in transcript.segments] == said


def test_words_that_reach_two_channels_are_written_once():
    def segment(text, start, confidence):
        words = tuple(Word(word, start + n, start + n + 1, confidence) for n, word in enumerate(text.split()))
        return Segment(start, words[-1].end, text, ("audio",), words)

    clear, faint = segment("a b c d", 0.1, 0.9), segment("a b c x", 0, 0.4)
    other, later = segment("a x y z", 0.2, 0.5), segment("a b c d", 5, 0.9)
    assert without_crosstalk([later, clear, other, faint]) == [clear, other, later]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.booleans())
def test_clear_voices_are_numbered_in_the_order_of_their_first_words(speakers, knows_count):
    rng = np.random.default_rng(0)
    stretches = []
    for number, speaker in enumerate(speakers):
        voice = np.eye(256)[speaker] + rng.normal(0, 0.02, 256)
        stretches.append(Stretch(50 * number, 50 * number + 40, 0, None, voice / np.linalg.norm(voice)))
    order = list(dict.fromkeys(speakers))
    assert cluster_speakers(stretches, len(order) if knows_count else None) == [order.index(s) for s in speakers]


def test_a_video_of_a_mouth_alone_gives_its_lips(data, grid, tmp_path):
    extract_lips(data / "awkward/reference.mp4", tmp_path / "lips.mp4", 96)
    transcript = grid.transcribe(tmp_path / "lips.mp4")
    assert (transcript.streams, transcript.text) == (("video",), grid.transcribe(data / "awkward/no_audio.mp4").text)


def test_a_model_gets_crops_of_its_own_scale(data):
    def crops(scale):
        with open_recording(
            data / "awkward/reference.mp4", ModelInfo(pixels=Pixels(96), crop_scale=scale)
        ) as recording:
            return next(recording.excerpts()).clip.lips.astype(int)

    wide_centre = crops(2.8)[:, 24:72, 24:72]
    assert np.abs(wide_centre - crops(1.4).reshape(-1, 48, 2, 48, 2, 3).mean(axis=(2, 4))).mean() < 3.5
