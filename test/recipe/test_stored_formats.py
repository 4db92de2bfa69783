"""What a released version stored must open in every later one. test/stored/README.md says how these were made."""

import json
import tarfile
from pathlib import Path

import pytest
from tiny import ROOT

from espnet_avsr import Recognizer
from espnet_avsr.config.files import load_config
from espnet_avsr.io.digest import digest
from espnet_avsr.io.tables import read_table
from espnet_avsr.store.migrations import read_as_in_0_2
from espnet_avsr.train.feature_cache import load_features

STORED = ROOT / "test/stored"
OPTIONS = ["--asr_config", "tiny.yaml", "--nj", 1, "--test_sets", "test"]


@pytest.fixture
def old_work(tmp_path, monkeypatch):
    with tarfile.open(STORED / "work_0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_work_folder_of_release_0_1_goes_on_with_nothing_made_again(old_work, cli):
    (model,) = old_work.glob("exp/asr_tiny_*")
    kept = {file: file.read_bytes() for pattern in ("dump/clips/*/*", "exp/*/*.pth") for file in old_work.glob(pattern)}
    (before,) = model.glob("decode_*/test")
    printed = cli("run", *OPTIONS, "--inference_args", "--batch_size 1", "--stop-stage", 14)
    assert "epoch" not in printed.err
    assert {
        file: file.read_bytes() for pattern in ("dump/clips/*/*", "exp/*/*.pth") for file in old_work.glob(pattern)
    } == kept
    (after,) = model.glob("decode_avsr_batch*/test")
    assert read_table(after / "text") == read_table(before / "text")
    scores = [[*map(float, read_table(folder / "score").values())] for folder in (before, after)]
    assert scores[0] == pytest.approx(scores[1], abs=2e-3)
    assert before.parent.name in (model / "RESULTS.md").read_text()
    assert "resuming after epoch 2" in cli("run", *OPTIONS, "--asr_args", "--max_epoch 3").out


def test_an_experiment_that_0_2_knew_by_names_is_found_and_then_known_by_content(old_work, cli):
    with tarfile.open(STORED / "noisy_experiment_0.2.tar.xz") as archive:
        archive.extractall(filter="data")
    command = ["run", *OPTIONS, "--asr_args"]
    arguments = "--max_epoch 1 --augment_conf noise_folder=noise --use_tensorboard"
    for logging in ("false", "true"):  # the command that made it, and then another logging option
        printed = cli(*command, f"{arguments} {logging}").out
        assert "exp/asr_tiny_char_4126cb is up to date" in printed and "utterances in" not in printed
    noise = old_work / "noise/hum.wav"
    noise.write_bytes(noise.read_bytes()[:-1] + b"\1")
    assert "no model has been trained" in cli.refused(*command, f"{arguments} false", "--stage", 12)
    cli("run", "--stop_stage", 3, "--asr_config", "train_avsr")  # which takes larger crops than 0.2.0 stored
    assert "is up to date" in cli("run", *OPTIONS, "--stage", 12).out


@pytest.mark.parametrize(("name", "expected"), json.loads((STORED / "config_digests_0.2.json").read_text()).items())
def test_a_shipped_config_that_changes_can_be_read_as_it_was(name, expected):
    """Its experiments are found by its keys. If this fails, undo the change in `read_as_in_0_2`."""
    assert digest(load_config(ROOT / name, read_as_in_0_2)) == expected


def test_its_model_transcribes_as_it_is_and_its_feature_cache_opens(old_work):
    (model,) = old_work.glob("exp/asr_tiny_*")
    key, text = min(read_table(next(model.glob("decode_*/test/text"))).items())
    assert Recognizer.load(model).transcribe(Path("data/local/demo", *key.split("-")).with_suffix(".mp4")).text == text
    file = next(old_work.glob("dump/features/v1_*/*.safetensors"))
    features, face = load_features(file.parent, file.name)
    assert features.shape == (len(face), 8)


@pytest.mark.parametrize("name", ["towers_and_lm_0.2", "bpe_and_ngram_0.2"])
def test_packs(name, old_work):
    expected = json.loads((STORED / f"{name}.json").read_text("utf-8"))
    found = Recognizer.load(STORED / f"{name}.zip").transcribe(expected["file"])
    assert found.text == expected["text"] != ""
    assert [word.start for word in found.words] == pytest.approx(
        [word["start"] for word in expected["words"]], abs=0.05
    )
