import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from tiny import QUICK, SMALL, TINY, TRAIN_CONFIGS, config_of

from espnet_avsr.augment.training import Augmentation
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import load
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.nn.frontends.auto_avsr import AutoAvsrNetwork
from espnet_avsr.nn.hybrid import HybridNetwork
from espnet_avsr.store.decoding import SearchRequest
from espnet_avsr.store.loader import load_model
from espnet_avsr.train.dataset import ClipDataset
from espnet_avsr.transcribe.recording import open_recording


def train(cli, config, tag, changes=""):
    """One epoch; returns ESPnet's statistics of it."""
    Path("mine.yaml").write_text(yaml.safe_dump({**config, "num_workers": 0}))
    cli(
        "run",
        "--stage",
        11,
        "--stop-stage",
        11,
        "--asr_config",
        "mine.yaml",
        "--asr_args",
        f"{QUICK} 1 {changes}",
        "--asr_tag",
        tag,
    )
    return read_checkpoint(Path(f"exp/asr_{tag}/checkpoint.pth"))["reporter"]["stats"][1]


def same_weights(a, b):
    a, b = (read_checkpoint(Path(f"exp/asr_{tag}/valid.loss.ave.pth")) for tag in (a, b))
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


@pytest.mark.parametrize("config", TRAIN_CONFIGS, ids=lambda path: path.stem)
def test_every_shipped_config_trains_and_decodes(config, work, cli, towers):
    stats = train(cli, config_of(config, towers), "x")["train"]
    assert stats["total_count"] >= 1
    assert 0 < stats["grad_norm"] < np.inf
    cli("run", "--stage", 12, *SMALL, "--asr_tag", "x", "--test_sets", "test")
    assert "|decode_avsr" in (work / "exp/asr_x/RESULTS.md").read_text()


@pytest.mark.parametrize("batching", [{"batch_type": "folded"}, {"batch_type": "numel", "batch_bins": 100_000}])
def test_espnets_other_batch_types(batching, work, cli):
    assert train(cli, config_of("train_small", **batching, batch_size=4), "x")["train"]["total_count"] > 1


def test_batches_by_seconds(work, cli):
    seconds = sum(map(float, read_table(work / "dump/raw/train/utt2dur").values()))
    steps = train(cli, config_of("train_small", batch_seconds=6), "x")["train"]["total_count"]
    assert seconds / 6 / 1.5 <= steps <= seconds / 6 * 1.5


def test_the_largest_batch_is_tried_first_and_changes_nothing(work, cli, monkeypatch):
    sizes, forward = [], HybridNetwork.forward

    def watched(self, **batch):
        sizes.append(batch["speech"].numel())
        return forward(self, **batch)

    monkeypatch.setattr(HybridNetwork, "forward", watched)
    config = config_of("train_small_conformer", batch_size=3)  # it has batch norm
    train(cli, config, "tried")
    assert sizes[0] == max(sizes[1:5])
    monkeypatch.setattr("espnet_avsr.train.trainer.try_largest_batch", lambda *_: None)
    train(cli, config, "untried")
    assert same_weights("tried", "untried")


def test_tensorboard_wandb_and_attention_plots(work, cli, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CACHE_DIR": work, "CONFIG_DIR": work}.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    one_layer = {"num_blocks": 1, "attention_heads": 1}
    config = config_of("train_small", num_att_plot=1, use_wandb=True, encoder_conf=one_layer, decoder_conf=one_layer)
    stats = train(cli, config, "x", "--use_matplotlib true")
    events = EventAccumulator(str(work / "exp/asr_x/tensorboard/valid")).Reload()
    assert events.Scalars("loss")[0].value == pytest.approx(stats["valid"]["loss"])
    plots = {file.name.removesuffix(".1ep.png") for file in work.glob("exp/asr_x/att_ws/*/*")}
    ours = {f"encoder.layer1.{s}.{k}_attn" for s in ("audio", "video") for k in ("self", "history", "cross_modal")}
    assert plots == ours | {"decoder.decoders.0.self_attn", "decoder.decoders.0.src_attn"}
    assert len(list(work.glob("exp/asr_x/wandb/offline-*/files/media/images/**/*.png"))) == len(plots)


@pytest.mark.parametrize(("before", "after"), [(0, 6), (6, 0)])
def test_init_param_across_other_frozen_layers(before, after, work, cli, towers):
    def config(frozen, **changes):
        return config_of("train_audio_only", towers, frontend_conf={"audio": {"frozen_layers": frozen}}, **changes)

    train(cli, config(before, scheduler=None), "first")
    train(cli, config(after, init_param=["exp/asr_first/valid.acc.ave.pth"], optim_conf={"lr": 0.0}), "second")
    first, second = (dict(load_model(f"exp/asr_{tag}").network.named_parameters()) for tag in ("first", "second"))
    torch.testing.assert_close(second, first, atol=0, rtol=0)


def test_auto_avsr_gets_crops_of_its_own_scale_and_packs(work, cli):
    torch.save(AutoAvsrNetwork(size=64, linear_units=16, layers=1, kernel=3).state_dict(), "vsr.pth")
    video = {"type": "auto_avsr", "name": "vsr.pth"}
    config = config_of("train_small", frontend_conf={"video": video}, augment_conf={"shift": 0.0}, use_amp=True)
    Path("mine.yaml").write_text(yaml.safe_dump(config))
    options = ["--asr_config", "mine.yaml", "--asr_args", f"{QUICK} 1", "--test_sets", "test", "--nj", 1]
    assert "1.77 eye distances wide" in cli.refused("run", "--stage", 11, *options)
    cli("run", "--stage", 3, "--stop-stage", 14, *options)
    Path("vsr.pth").unlink()
    key, file = min(read_table(work / "data/test/video.scp").items())
    decoded = read_table(next(work.glob("exp/asr_mine*/*/test/text")))[key]
    pack = load_model(next(work.glob("exp/*/*.zip")))
    stored = load(read_data_dir(work / "dump/raw/test", work)[0].source, True, pack.info.pixels)
    assert SearchRequest().decoding_for(pack).search_of(pack).decode([stored])[0].text == decoded != ""
    # The crops are compared and not the words, since rounding the sound to 16 bits can change an untrained model's.
    with open_recording(file, pack.info) as recording:
        (excerpt,) = recording.excerpts()
    assert torch.equal(torch.tensor(excerpt.clip.lips), torch.tensor(stored.lips))


def test_cached_features_give_the_same_loss_and_are_shared(work, cli, towers):
    live = train(cli, config_of("train_avsr", towers, feature_cache=False), "live")
    train(cli, config_of("train_vit_finetune", towers, frontend_conf={"audio": {"frozen_layers": 0}}), "trained")
    train(cli, config_of("train_avsr", towers, augment_conf={"flip": True, "noise_probability": 0.1}), "augmented")
    assert not (work / "dump/features").exists()
    cached = train(cli, config_of("train_avsr", towers), "cached")
    for part in ("train", "valid"):
        assert cached[part]["loss"] == pytest.approx(live[part]["loss"], rel=1e-3)
    files = {file: file.stat().st_mtime_ns for file in (work / "dump/features").glob("*/*")}
    assert len(files) == 2 * 16
    train(cli, config_of("train_video_only", towers, seed=1000), "ablation")
    assert {file: file.stat().st_mtime_ns for file in (work / "dump/features").glob("*/*")} == files
    train(cli, config_of("train_avsr", towers, frontend_conf={"video": {"pooling": "mean"}}), "other")
    assert len(list((work / "dump/features").iterdir())) == 3


def test_a_killed_training_resumes_to_the_same_weights(work, cli):
    words = ["run", "--stage", "11", "--stop-stage", "11", *SMALL, "--asr_args", f"{QUICK} 12", "--asr_tag"]
    with subprocess.Popen(
        [sys.executable, "-m", "espnet_avsr", *words, "killed"], stderr=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stderr if "epoch 3/12" in line)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert "not been trained to the end" in cli.refused("run", "--stage", 12, "--asr_tag", "killed")
    assert "resuming after epoch" in cli(*words, "killed").out
    cli(*words, "whole")
    assert same_weights("killed", "whole")


def test_a_half_written_checkpoint_gives_way_to_the_one_before(work, cli):
    def run(tag, epochs):
        return cli(
            "run", "--stage", 11, "--stop-stage", 11, *SMALL, "--asr_args", f"{QUICK} {epochs}", "--asr_tag", tag
        )

    run("torn", 2)
    checkpoint = work / "exp/asr_torn/checkpoint.pth"
    checkpoint.write_bytes(checkpoint.rename(checkpoint.with_name("checkpoint.previous.pth")).read_bytes()[:9999])
    assert "resuming after epoch 2" in run("torn", 3).out
    run("whole", 3)
    assert same_weights("torn", "whole")


@pytest.mark.parametrize("recorded", [False, True])
def test_noise_is_mixed_in_at_load_time(recorded, work):
    (work / "noise").mkdir()
    soundfile.write(work / "noise/hum.WAV", np.sin(np.arange(4000) * np.pi / 2), 16_000)
    (folder,) = work.glob("exp/asr_stats_*/train")
    augmentation = Augmentation(1.0, (0, 0), str(work / "noise") if recorded else None)
    noisy, clean = (ClipDataset(folder, Pixels(48), None, each, 1e9) for each in (augmentation, None))
    key, hums = (folder / "text").read_text().split()[0], 0
    np.random.seed(0)
    for _ in range(12):
        speech = clean[key][1][0].sound
        added = noisy[key][1][0].sound - speech
        assert np.mean(added**2) == pytest.approx(np.mean(speech**2), rel=1e-3)
        hums += np.corrcoef(added[4:], added[:-4])[0, 1] > 0.99
    assert (0 < hums < 12) if recorded else hums == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--max_epochs 3", "max_epochs; did you mean max_epoch?"),
        ("--max_epoch many", "max_epoch cannot be 'many'"),
        ("--encoder_conf num_block=2", "encoder_conf.num_block; did you mean num_blocks?"),
        ("--encoder_conf history=maybe", "encoder_conf.history cannot be 'maybe'"),
        ("--encoder BiModal_Hformer --encoder_conf attention_heads=5", "multiple of attention_heads"),
        ("--encoder conformr", "did you mean conformer?"),
        ("--encoder conformer --encoder_conf input_layer=conv2d", "input_layer must be linear"),
        ("--model wisper", "did you mean whisper?"),
        ("--frontend_conf audio.type=mel", "frontend_conf.audio.type cannot be mel"),
        ("--frontend_conf video.sise=3", "frontend_conf.video.sise"),
        ("--model_conf ctc_wieght=1", "did you mean ctc_weight?"),
        ("--augment_conf noise=1", "augment_conf.noise"),
        ("--augment_conf noise_folder=nowhere", "nowhere holds no sound"),
        ("--optim_conf rate=1", "optim_conf.rate"),
        ("--optim adamv", "did you mean adam"),
        ("--freeze_param frontend.audo", "no part named frontend.audo"),
        ("--init_param nothing.pth", "nothing.pth does not exist"),
        ("--model_conf ctc_weight=1 --best_model_criterion valid acc max", "has no acc"),
        ("--output_dir x", "set by the recipe"),
        ("max_epoch 3", "follows no --key"),
    ],
)
def test_a_mistake_in_the_config_is_found_before_any_stage(arguments, message, cli, tmp_path):
    assert message in cli.refused("run", "--workdir", tmp_path, *TINY, "--asr_args", arguments)
    assert not (tmp_path / "data" / "local").exists()
