import json
import os
import re
import shutil
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import soundfile
import torch
from tiny import QUICK, SMALL

from espnet_avsr import Recognizer, UserError
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.sound import read_sound
from espnet_avsr.models.published import PUBLISHED_REVISION, PublishedModel
from espnet_avsr.search.kenlm import build_ngram
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.store.decoding import Decoding

SAID = "set white in z three now"


def quick_start(asr, samples):
    """The card's way: the best class of each frame, without repeats or the last class."""
    symbols = [line.split("\t")[0] for line in (asr / "tokens.lst").read_text().splitlines()]
    best = torch.jit.load(asr / "model.pt")(torch.from_numpy(samples)[None])[0][0].argmax(1).tolist()
    return " ".join(re.sub("[|_]", " ", "".join(symbols[n] for n, _ in groupby(best) if n < len(symbols))).split())


@pytest.fixture(scope="module")
def clip(data):
    return data / "grid_other/swiz3n.mpg"


@pytest.fixture(scope="module")
def english(stand_in):
    return Recognizer.load(stand_in)


def test_a_release_gives_the_cards_words_from_its_root_or_one_language(stand_in, english, clip, cli):
    expected = quick_start(stand_in / "asr/kk", read_sound(str(clip)))
    assert "in zed three" in expected
    assert (
        cli("transcribe", clip, "--model", stand_in / "asr/kk", "--inference_args", "--precision fp32").out
        == f"{expected}\n"
    )
    assert english.transcribe(clip).text == expected


def test_its_own_lm_is_used_unless_turned_off(stand_in, english, clip, tmp_path):
    (tmp_path / "lm/kk").mkdir(parents=True)
    (tmp_path / "asr").symlink_to(stand_in / "asr")
    build_ngram([SAID, "bin blue at f two soon"], 2, tmp_path / "lm/kk")
    words = Recognizer.load(tmp_path).transcribe(clip).text
    assert set(words.split()) <= set(SAID.split())
    assert words != english.transcribe(clip).text == Recognizer.load(tmp_path, lm="none").transcribe(clip).text


def test_two_towers_a_pause_mark_and_a_hyphen(narrow_release, tiny_corpus):
    video = next(tiny_corpus.glob("*/*.mp4"))
    samples = read_sound(str(video))
    found = Recognizer.load(narrow_release, lang="rukk", inference_args="--precision fp32").transcribe(samples).text
    expected = quick_start(narrow_release / "asr/rukk", samples / np.abs(samples).max() * 0.99).replace(
        "[UNK]", "<unk>"
    )
    assert found.split() == expected.split()
    assert "_" not in found


def test_names_of_releases(narrow_release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert PublishedModel.named("some/one/asr/ru", "kk") == PublishedModel("ru", repo="some/one")
    assert PublishedModel.named("alibiserikbay/kazakh-russian-mixed-stt", "rukk").lang == "rukk"
    assert PublishedModel.named("openai/whisper-tiny", None) is None
    with pytest.raises(UserError, match="has no asr/en"):
        PublishedModel.named(str(narrow_release), "en")


def test_from_the_hubs_cache_only_the_files_of_that_language_are_needed(narrow_release, tiny_corpus, tmp_path):

    def default_model(*options):
        env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-m", "espnet_avsr", "transcribe", next(tiny_corpus.glob("*/*.mp4")), *options]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    (line,) = default_model().stderr.splitlines()
    assert "cannot download alibiserikbay/kazakh-russian-mixed-stt" in line
    assert "--model also takes an exp/asr_<tag> folder, a pack" in line
    repo = tmp_path / "models--alibiserikbay--kazakh-russian-mixed-stt"
    shutil.copytree(narrow_release / "asr/kk", repo / "snapshots" / PUBLISHED_REVISION / "asr/kk")
    assert default_model("--inference_config", "decode_greedy").stdout.strip()  # with no attempt to fetch the LM


def test_a_damaged_release(narrow_release, tmp_path):
    asr = shutil.copytree(narrow_release / "asr/kk", tmp_path / "kk")
    (asr / "tokens.lst").write_text("а\t0\r\nб\t1\r\n")
    with pytest.raises(UserError, match="has 2 symbols, but its model has 33"):
        Recognizer.load(asr)
    (asr / "model.pt").write_bytes(b"PK")
    with pytest.raises(UserError, match="damaged"):
        Recognizer.load(asr)


def test_a_hub_ctc_model_by_name(english, clip):
    assert Recognizer.load("facebook/wav2vec2-base-960h").transcribe(clip).text == english.transcribe(clip).text


def test_whisper_by_name_with_times(english, clip):
    found = Recognizer.load("openai/whisper-tiny", lang="en").transcribe(clip)
    assert found.words[0].text == "Set"
    assert found.words[-1].start == pytest.approx(english.transcribe(clip).words[-1].start, abs=0.25)
    assert all(0 < word.confidence <= 1 and word.start <= word.end for word in found.words)


def test_a_long_recording_is_cut_at_its_pauses(english, clip, data, tmp_path):
    speech, rain = read_sound(str(clip)), read_sound(str(min((data / "noise/rain").iterdir())))
    sound = np.zeros(300 * 16_000, np.float32)
    for start in (2, 58, 238.5, 290):  # two of them across the edges of what is read at a time
        sound[int(start * 16_000) :][: len(speech)] = speech
    sound[100 * 16_000 :][: len(rain)] = rain
    soundfile.write(tmp_path / "long.flac", sound, 16_000)
    seen = []
    found = english.transcribe(tmp_path / "long.flac", on_progress=lambda *done: seen.append(done))
    last = english.transcribe(clip).words[-1]
    assert [s.words[-1].text for s in found.segments] == [last.text] * 4
    assert [s.words[-1].start - last.start for s in found.segments] == pytest.approx([2, 58, 238.5, 290], abs=0.05)
    assert seen[-1] == (pytest.approx(293, abs=1), 300)


def test_silence_and_noise_give_no_words(english, data):
    for sound in (
        np.zeros(48_000),
        np.random.default_rng(0).normal(size=48_000),
        *(min(kind.iterdir()) for kind in (data / "noise").glob("*/")),
    ):
        found = english.transcribe(sound)
        assert (found.text, found.note) == ("", "no speech was found"), sound


def test_arrays_as_people_hold_them(english, clip):
    from scipy.signal import resample_poly

    samples, expected = read_sound(str(clip)), english.transcribe(clip).words[-1]
    stereo = np.stack([resample_poly(samples, 3, 1)] * 2)
    for array, rate in (((samples * 30_000).astype(np.int16), 16_000), (stereo, 48_000), (stereo.T * 1e-3, 48_000)):
        last = english.transcribe(array, sample_rate=rate).words[-1]
        assert (last.text, last.start) == (expected.text, pytest.approx(expected.start, abs=0.03))
    for bad in (np.zeros((3, 4, 5)), np.full(100, np.nan), np.array(["a"]), np.zeros(0)):
        with pytest.raises(UserError):
            english.transcribe(bad)


@pytest.mark.parametrize(("config", "lang"), [("train_ctc", "kk"), ("train_ctc_dual", "rukk")])
def test_training_starts_from_a_release_head_and_all(config, lang, narrow_release, work, cli):
    release = shutil.copytree(narrow_release, work / "release")
    towers = ["audio"] if lang == "kk" else ["audio.first", "audio.second"]
    names = " ".join(f"{tower}.name=release/asr/{lang}" for tower in towers)
    still = f"--frontend_conf {names} --optim_conf lr=0.0 --num_workers 0 {QUICK} 1"
    cli("run", "--stage", 11, "--stop-stage", 11, "--asr_config", config, "--asr_args", still, "--asr_tag", "x")
    samples = np.random.default_rng(0).normal(size=8000).astype(np.float32)
    theirs = torch.jit.load(release / f"asr/{lang}/model.pt")(torch.from_numpy(samples)[None])[0][0].detach().numpy()
    shutil.rmtree(release)  # the new model needs no TorchScript
    work = work.rename(work.with_name("moved"))
    ours = (
        Decoding(work / "exp/asr_x", SearchOptions(search="greedy", precision="fp32"))
        .load()
        .posteriors([Clip(samples)])[0]
    )
    first, second = (ours.vocabulary.index(token) for token in ("а", "<blank>"))
    assert (ours.log_probs[:, first] - ours.log_probs[:, second]) == pytest.approx(
        theirs[:, 3] - theirs[:, -1], abs=0.02
    )


def test_towers_from_earlier_models_and_a_release_as_the_audio_branch(narrow_release, work, cli):
    def train(tag, config, frontend):
        arguments = f"--frontend_conf {frontend} --num_workers 0 {QUICK} 1"
        cli("run", "--stage", 11, "--stop-stage", 11, "--asr_config", config, "--asr_args", arguments, "--asr_tag", tag)
        return Decoding(work / f"exp/asr_{tag}", SearchOptions(batch_size=1)).load()

    av = train(
        "av",
        "train_small",
        f"'{json.dumps({'audio': {'type': 'wav2vec2', 'name': str(narrow_release), 'frozen_layers': 1}})}'",
    )
    assert av.info.pixels and av.info.parameters < 1.4e6
    dual = train("dual", "train_ctc_dual", f"audio.first.name=exp/asr_av audio.second.name={narrow_release}/asr/ru")
    weights = [each._model.frontend.audio for each in (av, dual)]
    frozen = [
        branch.tower.net.feature_extractor.conv_layers[0].conv.weight for branch in (weights[0], weights[1].first)
    ]
    assert torch.equal(*frozen)


def test_whisper_is_fine_tuned_decoded_and_packed(work, cli):
    options = [
        "--asr_config",
        "train_small_whisper",
        "--asr_args",
        f"{QUICK} 2 --scheduler_conf warmup_steps=1",
        "--test_sets",
        "test",
    ]
    printed = cli("run", "--stage", 11, "--stop-stage", 14, *SMALL, *options, "--asr_tag", "w").err
    first, second = map(float, re.findall(r"/2: loss ([\d.]+)", printed))
    assert second < first
    utterance = read_data_dir(next(work.glob("dump/raw*/test")), work)[0]
    decoded = read_table(next(work.glob("exp/asr_w/*/test/text")))[utterance.id]
    search = Decoding(work / "exp/asr_w/asr_w.zip", SearchOptions(search="whisper", beam_size=1)).load()
    assert search.decode([load(utterance.source, True, None)])[0].text == decoded != ""


def test_short_answers_are_speech(english, data):
    assert english.transcribe(data / "faults/one_word.wav").text == "now"
    found = english.transcribe(data / "faults/short_words.flac")
    starts = [word.start for word in found.words] + [stretch.start for stretch in found.left_out]
    assert len(found.words) >= 18
    assert sorted(round((start - 1) / 3) for start in starts) == list(range(20))  # one every 3 s, and none unmentioned
