"""A result is keyed by the content that it was made from."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from tiny import QUICK, SMALL, TINY

from espnet_avsr.cli import run
from espnet_avsr.cli.parser import Parser
from espnet_avsr.cli.recipe_options import plan_of, settle_crops
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.store.decoding import SearchRequest
from espnet_avsr.store.loader import load_model


def plan_for(*words):
    parser = Parser("run", "run")
    run.add_arguments(parser)
    args = parser.parse([str(word) for word in words])
    plan = plan_of(args)
    settle_crops([plan], args.roi_size)
    return plan


def tag(arguments):
    return plan_for(*SMALL, "--asr_args", arguments).asr_dir.name


def change_one_byte(file):
    """Its name, size and date stay as they are."""
    before, content = file.stat(), file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def hum(work):
    (work / "a").mkdir()
    soundfile.write(work / "a/hum.wav", 0.5 * np.sin(np.arange(4000)), 16_000)
    return work / "a/hum.wav"


@pytest.mark.parametrize(
    "arguments",
    ["--frontend_conf audio.type=wav2vec2 audio.name={}", "--augment_conf noise_folder={}", "--init_param {}/hum.wav"],
)
def test_the_tag_follows_the_content_of_a_file_and_not_its_path(arguments, hum):
    shutil.copytree("a", "b")
    assert tag(arguments.format("a")) == tag(arguments.format("b"))
    change_one_byte(hum)
    assert tag(arguments.format("a")) != tag(arguments.format("b"))


def test_preparing_data_with_no_config_keeps_the_size_of_the_stored_crops(work):
    assert (plan_for("--stop_stage", 5).dump.roi_size, plan_for().dump.roi_size) == (96, 224)


def test_logging_options_do_not_change_the_tag(work, model):
    assert tag("--use_tensorboard false --use_wandb true --wandb_project x --num_att_plot 2") == model.name


def test_a_hub_model_stays_at_the_revision_that_was_first_used(work, monkeypatch):
    repository = work / "hub/models--someone--model"
    for revision in ("a" * 40, "b" * 40):
        (repository / "snapshots" / revision).mkdir(parents=True)
        (repository / "snapshots" / revision / "config.json").write_text("{}")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(work / "hub"))
    arguments = "--frontend_conf audio.type=wav2vec2 audio.name=someone/model"
    first = tag(arguments)
    (repository / "refs/main").write_text("b" * 40)
    assert plan_for(*SMALL, "--asr_args", arguments).config["frontend_conf"]["audio"]["name"].endswith("@" + "a" * 40)
    assert tag(arguments) == tag(f"{arguments}@{'a' * 40}") == first != tag(f"{arguments}@{'b' * 40}")
    (work / "exp/hub_revisions.yaml").unlink()
    assert tag(arguments) == tag(f"{arguments}@{'b' * 40}")


def test_a_noisy_set_is_decoded_again_when_its_noise_changes_and_only_then(work, cli, hum):
    options = ["--stage", 12, *TINY, "--test_sets", "test_noise_0dB", "--inference_args", "--beam_size 1"]
    assert "4 utterances in" in cli("run", *options, "--noise_folder", "a").out
    assert "4 utterances in" not in cli("run", *options, "--noise_folder", shutil.copytree("a", "b")).out
    change_one_byte(hum)
    assert "4 utterances in" in cli("run", *options, "--noise_folder", "a").out


def test_a_recording_that_keeps_its_size_and_date_is_read_again(corpus, cli, tmp_path):
    for file in corpus.glob("*/*.mp4"):
        if file.stem == "001":
            soundfile.write(file.with_suffix(".wav"), 0.5 * np.sin(np.arange(48_000)), 16_000)
        else:
            file.with_suffix(".txt").unlink()
        file.unlink()
    options = ["--corpus", corpus, "--workdir", tmp_path, "--stop_stage", 3, "--nj", 1]
    cli("run", *options)
    before = read_table(tmp_path / "dump/raw/org/test/wav.scp")
    change_one_byte(tmp_path / min(read_table(tmp_path / "data/test/wav.scp").values()))
    cli("run", *options)
    assert read_table(tmp_path / "dump/raw/org/test/wav.scp") != before


@pytest.mark.parametrize("corrected_by_hand", [False, True])
def test_a_transcript_edited_in_the_corpus_stops_a_later_stage(corrected_by_hand, corpus, cli, tmp_path):
    cli("run", "--corpus", corpus, "--workdir", tmp_path, "--stop_stage", 1, "--nj", 1)
    later = ["run", "--workdir", tmp_path, "--stage", 2, "--stop_stage", 2]
    texts = read_table(tmp_path / "data/train/text")
    if corrected_by_hand:
        write_table(tmp_path / "data/train/text", {**texts, max(texts): "түзету"})
    for file in corpus.glob("*/*.txt"):
        file.chmod(0o600)
    shutil.copytree(corpus / "voice01", corpus / "newcomer")
    transcript = corpus.joinpath(*min(texts).split("-")).with_suffix(".txt")
    transcript.write_text(transcript.read_text("utf-8").upper() + "!", "utf-8")
    cli(*later)  # none of that changed a word
    transcript.write_text("басқа сөз", "utf-8")
    assert f"{transcript} was edited after stage 1 read it: run from --stage 1" in cli.refused(*later)


def test_an_experiment_transcribes_with_the_search_of_its_report(work, cli):
    with_lm = [*TINY, "--use_lm", "true", "--lm_args", f"{QUICK} 1 --lm_conf unit=8", "--test_sets", "test"]
    cli("run", *with_lm, "--inference_args", "--beam_size 2 --lm_weight 5")
    cli("run", "--stage", 12, *TINY, "--test_sets", "test", "--inference_args", "--beam_size 1 --without video")
    (folder,) = work.glob("exp/asr_train_*")
    shutil.rmtree(next(work.glob("exp/lm_train_*")))
    decoding = SearchRequest().decoding_for(load_model(folder))
    assert (decoding.options.lm_weight, decoding.options.without, bool(decoding.neural_lm)) == (5, None, True)
    key, text = min(read_table(next(folder.glob("decode_avsr_lm_*/test/text"))).items())
    assert cli("transcribe", read_table(work / "data/test/video.scp")[key], "--model", folder).out.strip() == text


@pytest.mark.parametrize(
    ("words", "size"),
    [
        ([], 224),
        (["--roi_size", 64], 64),
        (SMALL, 96),
        (["--asr_config", "train_robust"], 96),
        (["--asr_args", "--frontend_conf video.image_size=111"], 112),
    ],
)
def test_crops_have_the_size_that_the_video_branch_takes(words, size, tiny_corpus, tmp_path):
    assert plan_for("--corpus", tiny_corpus, "--workdir", tmp_path, *words).dump.roi_size == size
