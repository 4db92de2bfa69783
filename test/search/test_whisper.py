import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_avsr import Recognizer, UserError
from espnet_avsr.io.hub import find_file
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import read_sound
from espnet_avsr.models.contract import SearchSetup
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.search.whisper.loops import find_repeats, first_false_copy, first_stalled_token, may_be_looping
from espnet_avsr.search.whisper.parts import Part, fit_to_window, skipped_speech
from espnet_avsr.search.whisper.search import WhisperSearch
from espnet_avsr.search.whisper.vocabulary import Vocabulary
from espnet_avsr.search.whisper.window import Window, count_frames, log_mel
from espnet_avsr.search.whisper.word_times import first_frames, word_spans
from espnet_avsr.store.loader import load_model

TINY = "openai/whisper-tiny"
GREEDY = SearchOptions(search="whisper", beam_size=1)


@pytest.fixture(scope="module")
def whisper():
    return load_model(TINY, "en")


@pytest.fixture(scope="module")
def fast(whisper):
    return whisper.engine(SearchSetup(GREEDY, "cpu"))


@pytest.fixture(scope="module")
def exact(whisper):
    return whisper.engine(SearchSetup(replace(GREEDY, precision="fp32"), "cpu"))


@pytest.fixture(scope="module")
def english(data):
    """Two short sentences of different lengths."""
    chapter = data / "librispeech/1320/122612"
    return [read_sound(str(chapter / f"1320-122612-{number}.flac")) for number in ("0014", "0009")]


def decode(engine, sounds, lang="en", encode=None, **options):
    search = WhisperSearch(engine, ModelInfo(), replace(GREEDY, **options), lang, encode)
    return search.decode([sound if isinstance(sound, Clip) else Clip(sound) for sound in sounds])


def letters(text):
    return "".join(letter for letter in text.lower() if letter.isalnum() or letter == " ")


@pytest.mark.parametrize("samples", [1, 16_001, 479_000, 480_000])
def test_features_are_those_of_transformers(samples, whisper, fast):
    sound = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)
    expected = whisper.network.processor.feature_extractor(sound, sampling_rate=16_000).input_features[0]
    found = log_mel(sound, fast.assets.mel_filters, 1500)
    assert np.abs(np.pad(found, ((0, 0), (0, 3000 - found.shape[1])), "edge") - expected).max() < 1e-3


def test_both_engines_give_the_words_of_transformers_alone_and_in_a_batch(whisper, fast, exact, english):
    network = whisper.network
    features = network.processor.feature_extractor(english, sampling_rate=16_000, return_tensors="pt").input_features
    ids = network.tower.net.generate(features, language="en")
    expected = [text.strip() for text in network.processor.batch_decode(ids, skip_special_tokens=True)]
    assert [each.text for each in decode(exact, english)] == expected
    assert [letters(each.text) for each in decode(exact, english, beam_size=3)] == [*map(letters, expected)]
    together = decode(fast, english)
    assert [letters(each.text) for each in together] == [*map(letters, expected)]
    assert together == decode(fast, english, batch_size=1)
    assert [letters(each.text) for each in decode(fast, english, beam_size=3)] == [*map(letters, expected)]


def test_thinning_the_padding_is_closer_to_the_whole_window_than_cutting_it(fast, english):
    features, frames = log_mel(english[0], fast.assets.mel_filters, 1500), count_frames(english[0])
    thinned = Window.shortened(frames, 1500)
    assert thinned.counts.sum() == pytest.approx(1500)
    vocabulary = Vocabulary(fast.assets)
    text = fast.assets.tokenizer.encode(" " + decode(fast, english[:1])[0].text, add_special_tokens=False).ids

    def log_probs(window):
        decoder = fast.decoder([fast.encode(features, window)], vocabulary.text_only)
        steps = [vocabulary.prompt("en"), *([token] for token in text)]
        return np.concatenate([decoder.step(np.array([tokens]), np.array([0])) for tokens in steps])

    whole = log_probs(Window.whole(1500))
    near, far = (
        (np.exp(whole) * (whole - log_probs(w))).sum() for w in (thinned, Window.whole(len(thinned.positions)))
    )
    assert near < far / 2


def test_a_poor_result_in_the_short_window_is_tried_again_in_the_whole_one(fast, english, monkeypatch):
    expected = decode(fast, english[:1], window="whole")
    monkeypatch.setattr(Window, "shortened", lambda *_: Window(np.arange(1400, 1420), np.ones(20, np.float32)))
    assert decode(fast, english[:1]) == expected


def test_an_encoder_output_made_elsewhere_is_used_only_for_clips_with_a_face(fast, exact, english):
    other = exact.encode(log_mel(english[1], exact.assets.mel_filters, 1500), Window.whole(1500))[0].numpy()
    lips, face = np.zeros((75, 8, 8, 1), np.uint8), np.ones(75, bool)
    clips = [Clip(english[0], lips, face), Clip(lips=lips, face=face), Clip(english[0], lips, ~face), Clip()]
    first, second = (letters(each.text) for each in decode(fast, english))
    assert [letters(each.text) for each in decode(fast, clips, encode=lambda _: other)] == [second, second, first, ""]
    assert [letters(each.text) for each in decode(fast, clips, encode=lambda _: None)] == [first, "", first, ""]


def test_no_loop_reaches_the_output(fast, data):
    sounds = [read_sound(str(data / f"kk_speech/audio/kzaudio_{number}.flac")) for number in (13, 19)]
    for hypothesis in decode(fast, sounds, "kk"):
        assert hypothesis.words
        assert not [repeat for repeat in find_repeats([*hypothesis.text.encode()]) if repeat.repeated_tokens > 60]
        assert all(word.end - word.start > 0.039 for word in hypothesis.words)


def test_a_sentence_that_is_really_said_four_times_survives(fast, english):
    (once,) = decode(fast, english[:1])
    (found,) = decode(fast, [np.tile(english[0], 4)])
    assert letters(found.text).split() == letters(once.text).split() * 4


def test_a_repeat_is_a_loop_from_the_copy_where_attention_stops_moving():
    tokens = [1, 2, *[7, 8, 9] * 7]
    assert may_be_looping(tokens) and not may_be_looping(tokens[:11])
    moving = np.arange(len(tokens)) * 10
    assert first_false_copy(find_repeats(tokens), moving) is None
    stuck_after_two_copies = np.concatenate([moving[:8], np.tile(moving[5:8], 5)])
    assert first_false_copy(find_repeats(tokens), stuck_after_two_copies) == 8
    assert first_stalled_token(np.array([0, 10, 20, 30, *[31, 29, 30] * 8])) == 4


def test_languages(fast, english, data):
    kazakh = read_sound(str(data / "kk_speech/audio/kzaudio_22.flac"))[:80_000]
    assert decode(fast, english[:1], "auto") == decode(fast, english[:1], "en")
    assert decode(fast, [kazakh], "rukk")[0].lang == "kk"
    with pytest.raises(UserError, match="Whisper has no language kz"):
        decode(fast, [], "kz")


def test_token_spellings_make_the_text(fast):
    text, vocabulary = " Сәлем, Ақтөбе — naïve 你好", Vocabulary(fast.assets)
    ids = fast.assets.tokenizer.encode(text, add_special_tokens=False).ids
    assert [word for word, _ in vocabulary.words(ids)] == text.split()


def test_a_hotword_mends_a_name_and_leaves_the_rest(fast, data):
    sound = read_sound(str(data / "librispeech/1320/122612/1320-122612-0016.flac"))
    (plain,), (biased,) = decode(fast, [sound], beam_size=4), decode(fast, [sound], hotwords=("Uncas", "Almaty"))
    assert "uncas" not in plain.text.lower()
    assert "Uncas" in biased.text
    assert letters(biased.text).split()[-7:] == letters(plain.text).split()[-7:]


def test_hotwords_that_nobody_said_are_not_written(fast, english):
    hotwords = ("Chingachgook", "Constantinople", "Kyzylorda", "incomprehensibility", "examiner", "wonderland")
    assert [letters(h.text) for h in decode(fast, english, hotwords=hotwords)] == [
        letters(h.text) for h in decode(fast, english)
    ]


def test_a_folder_with_no_generation_config_times_its_words_and_restarts_without_torch(data, tmp_path, monkeypatch):
    folder = tmp_path / "whisper"
    folder.mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(find_file(TINY, name), folder / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    recognizer, errors = Recognizer.load(folder, lang="en"), []
    for video in sorted((data / "grid/s1").iterdir())[5::90]:
        rows = [line.split() for line in (data / f"grid/alignments/s1/{video.stem}.align").read_text().splitlines()]
        starts = {word: int(start) / 25_000 for start, _, word in rows}
        words = recognizer.transcribe(video).words
        errors += [word.start - starts[letters(word.text)] for word in words if letters(word.text) in starts]
    assert len(errors) > 15
    assert np.mean(np.abs(errors) <= 0.2) >= 0.85

    script = (
        "import json, sys, espnet_avsr\n"
        "text = espnet_avsr.Recognizer.load(sys.argv[1], lang='en', device='cpu').transcribe(sys.argv[2]).text\n"
        "print(json.dumps([text, sorted({'torch', 'transformers'} & set(sys.modules))]))"
    )
    moved = folder.rename(tmp_path / "moved")
    printed = subprocess.run([sys.executable, "-c", script, moved, video], capture_output=True, check=True).stdout
    assert json.loads(printed) == [" ".join(word.text for word in words), []]


@given(st.integers(1, 4), st.integers(1, 6), st.integers(0, 99))
def test_the_monotonic_path_is_the_best_of_all(tokens, frames, seed):
    similarity = np.random.default_rng(seed).random((tokens, frames))

    def total(starts):
        return sum(
            row[start:stop].sum() for row, start, stop in zip(similarity, starts, [*starts[1:], frames], strict=True)
        )

    best = max(total([0, *rest]) for rest in combinations_with_replacement(range(frames + 1), tokens - 1))
    assert total(first_frames(similarity).tolist()) == pytest.approx(best)


@given(st.integers(1, 12), st.integers(24, 80), st.integers(0, 99))
def test_word_spans_are_in_order_inside_the_sound_and_never_empty(words, frames, seed):
    rng = np.random.default_rng(seed)
    spans = word_spans(
        rng.random((words + 1, frames)) ** 8, [slice(n, n + 1) for n in range(words)], rng.normal(0, 20, frames)
    )
    edges = [0, *np.ravel(spans), frames]
    assert edges == sorted(edges)
    assert all(stop - start >= 2 for start, stop in spans)


@given(st.integers(1, 200_000), st.sampled_from([100, 200]))
def test_a_long_clip_is_cut_into_parts_that_fit_and_lose_nothing(samples, window):
    sound, lips = np.random.default_rng(samples).normal(size=samples), np.arange(samples // 640)
    parts = list(fit_to_window(Part(0, 0, Clip(sound, lips, lips >= 0)), window))
    assert all(part.frames <= window and part.clip.sound[0] == sound[part.start * 320] for part in parts)
    assert np.array_equal(np.concatenate([part.clip.sound for part in parts]), sound)
    assert np.array_equal(np.concatenate([part.clip.lips for part in parts]), lips)


def test_speech_that_no_token_attends_to_is_found_wherever_it_is(english):
    part = Part(0, 0, Clip(np.concatenate([english[0], english[1], english[0], np.zeros(64_000, np.float32)])))
    edges = np.cumsum([0, *(count_frames(english[n]) for n in (0, 1, 0))])
    sentences = [np.arange(start + 10, stop - 10, 8) for start, stop in pairwise(edges)]
    assert not list(skipped_speech(part, np.concatenate(sentences)))
    for left_out in range(3):
        ((start, stop),) = skipped_speech(part, np.concatenate(sentences[:left_out] + sentences[left_out + 1 :]))
        assert (start, min(stop, edges[-1])) == pytest.approx(edges[left_out : left_out + 2], abs=25)
