"""Adding lips to a recogniser, through run.sh's stages, on narrow random networks."""

import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny import QUICK

from espnet_avsr import Recognizer
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.store.decoding import SearchRequest
from espnet_avsr.store.loader import load_model

OPEN_GATE = "--model_conf gate.noise_threshold=-99.0 gate.agreement_threshold=-99.0"


@pytest.fixture(scope="session")
def narrow_whisper(tmp_path_factory):
    import transformers

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("whisper")
    sizes = {"d_model": 24, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = transformers.WhisperConfig.from_pretrained("openai/whisper-tiny", **sizes, init_std=0.2)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny").save_pretrained(folder)
    return folder


def run(cli, config, arguments, *options, epochs=1):
    quick = f"{QUICK} {epochs} --num_workers 0 --use_amp false --scheduler_conf warmup_steps=1 {arguments}"
    fixed = ["--stage", 11, "--nj", 1, "--test_sets", "test"]
    return cli("run", *fixed, "--asr_config", config, "--asr_args", quick, *options)


def first_clip(work, model):
    return load(read_data_dir(work / "dump/raw/test", work)[0].source, True, model.info.pixels)


def decoded(name, clips):
    model = load_model(name)
    search = SearchRequest().decoding_for(model).search_of(model)
    return [(each.text, each.score) for clip in clips for each in search.decode([clip])]


def test_one_command_tunes_whisper_trains_a_lip_reader_and_adds_the_lips(work, cli, narrow_whisper):
    part = "max_epoch=1 use_matplotlib=false num_workers=0 use_amp=false"
    parts = f"--frontend_conf audio.name={narrow_whisper} audio.window=training --tune_base lora"
    parts += f" --base_conf {part} scheduler_conf.warmup_steps=1 --lip_reader_conf {part}"
    run(cli, "train_lips_whisper", f"{parts} {OPEN_GATE}", "--asr_tag", "x", "--stop_stage", 11)
    (base,) = work.glob("exp/asr_base_*")
    (reader,) = work.glob("exp/asr_lip_reader_*")
    assert all("lora_" in key or key == "tower.digest" for key in read_checkpoint(base / "1epoch.pth"))
    assert not any(key.startswith("base.tower.net") for key in read_checkpoint(work / "exp/asr_x/1epoch.pth"))

    resumed = run(cli, "train_lips_whisper", f"{parts} {OPEN_GATE}", "--asr_tag", "x", "--stop_stage", 14, epochs=2)
    assert "resuming after epoch 1" in resumed.out
    assert resumed.err.count("epoch 1/1") == 0  # neither part is trained again

    run(cli, "train_whisper_flamingo", parts, "--asr_tag", "flamingo", "--stop_stage", 11)
    assert [*work.glob("exp/asr_base_*"), *work.glob("exp/asr_lip_reader_*")] == [base, reader]

    pack = work / "exp/asr_x/asr_x.zip"
    clip = first_clip(work, load_model(pack))
    longer_picture = Clip(clip.sound[:-4000], clip.lips, np.zeros_like(clip.face))
    with_face, no_face, no_sound = decoded(pack, [clip, longer_picture, replace(clip, sound=Clip().sound)])
    assert [no_face] == decoded(base, [Clip(longer_picture.sound)])
    assert [with_face] != decoded(base, [Clip(clip.sound)])
    for tuned in (base, pack):
        in_russian = load_model(tuned, "ru")
        (hypothesis,) = SearchRequest().decoding_for(in_russian).search_of(in_russian).decode([clip])
        assert (hypothesis.lang, in_russian.info.lang, load_model(tuned).info.lang) == ("ru", "ru", "kk")
    assert no_sound[0]
    no_face, with_face, no_face_again = decoded("exp/asr_flamingo", [Clip(clip.sound), clip, Clip(clip.sound)])
    assert no_face == no_face_again != with_face

    tuned, published = (load_model(name).network.tower.net.state_dict() for name in (base, narrow_whisper))
    changed = {key.split(".")[-2] for key in tuned if not torch.equal(tuned[key], published[key][: len(tuned[key])])}
    assert changed == {"q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"}

    key, video = min(read_table(work / "data/test/video.scp").items())
    in_stage_12 = read_table(next(work.glob("exp/asr_x/*/test/text")))[key]
    # A random decoder never ends, and where it is stopped depends on the length of the segment.
    assert Recognizer.load(pack).transcribe(video).text.split()[:5] == in_stage_12.split()[:5] != []


@pytest.mark.parametrize("lang", ["kk", "rukk"])
def test_a_published_model_keeps_its_output_and_its_language_model(lang, work, cli, model, narrow_release, tmp_path):
    published = shutil.copytree(narrow_release, tmp_path / "published")
    cli("run", "--stage", 9, "--stop_stage", 9, "--use_ngram", "true")
    shutil.copytree(work / "exp/ngram", published / "lm" / lang)
    base = published / "asr" / lang
    arguments = f"--frontend_conf audio.name={base} --lip_reader {model} {OPEN_GATE}"
    run(cli, "train_lips_ctc", arguments, "--asr_tag", "x", "--stop_stage", 14)
    pack = work / "exp/asr_x/asr_x.zip"
    assert "|decode_ngram" in (work / "exp/asr_x/RESULTS.md").read_text()
    with zipfile.ZipFile(pack) as files:
        assert files.read("ngram/lm.bin") == (published / "lm" / lang / "lm.bin").read_bytes()
        assert str(tmp_path).encode() not in files.read("config.yaml") + files.read("train.yaml")

    clip = first_clip(work, load_model(pack))
    theirs, ours = load_model(base).ctc_output(), load_model(pack).ctc_output()
    (expected,) = theirs.log_probs([clip])
    (no_face,), (with_face,) = ours.log_probs([Clip(clip.sound)]), ours.log_probs([clip])
    assert (ours.tokens, ours.blank) == (theirs.tokens, theirs.blank)
    np.testing.assert_allclose(no_face, expected, atol=1e-5)
    assert np.abs(with_face - expected).max() > 1e-3
    if lang == "rukk":
        cli("export", pack, "--format", "onnx", "--out", "exported")
        np.testing.assert_allclose(load_model("exported").ctc_output().log_probs([clip])[0], with_face, atol=1e-3)


def test_a_ctc_base_is_tuned_and_the_named_lip_reader_is_taken(work, cli, model, towers):
    arguments = f"--frontend_conf audio.name={towers['xlsr']} --lip_reader {model} --tune_base whole"
    arguments += " --base_conf max_epoch=1 use_matplotlib=false num_workers=0 use_amp=false --optim_conf lr=0.0"
    run(cli, "train_lips_ctc", arguments, "--asr_tag", "x", "--stop_stage", 11)
    (base,) = work.glob("exp/asr_base_*")
    joined = load_model("exp/asr_x")
    named = load_model(model).network.video.state_dict()
    assert all(torch.equal(weight, named[key]) for key, weight in joined.network.video.state_dict().items())
    clip = Clip(first_clip(work, joined).sound)
    assert np.array_equal(joined.ctc_output().log_probs([clip])[0], load_model(base).ctc_output().log_probs([clip])[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tune_base loar", "tune_base cannot be loar"),
        ("--lip_reader nowhere", "nowhere is neither a pack nor"),
        ("--tune_base whole --base_conf max_epochs=1", "in base_conf: unknown config key max_epochs"),
        ("--lip_reader_conf config=train_small_audio_only.yaml", "no video branch"),
        ("--model_conf gate.sise=3", "model_conf.gate.sise"),
        ("", "needs tune_base: whole or lora"),
    ],
)
def test_a_mistake_is_found_before_any_training(arguments, message, work, cli, towers):
    if arguments.startswith("--model_conf"):
        arguments += " --tune_base whole"
    options = [
        "--asr_config",
        "train_lips_ctc",
        "--asr_args",
        f"--frontend_conf audio.name={towers['xlsr']} {arguments}",
    ]
    assert message in cli.refused("run", "--stage", 11, *options)
    assert not list(Path("exp").glob("asr_lip*"))
