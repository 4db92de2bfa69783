import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from tiny import ROOT, TINY

from espnet_avsr.cli.main import main
from espnet_avsr.corpus.demo.generate import generate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """A test draws the same random numbers whichever tests its process ran before."""
    import torch

    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("AVSR_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data in {folder}: set AVSR_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    """Five synthetic speakers with four clips each. Do not change it: `corpus` is a copy."""
    folder = tmp_path_factory.mktemp("tiny") / "corpus"
    generate(folder, jobs=1, speakers=5, clips=4)
    return folder


@pytest.fixture
def corpus(tiny_corpus, tmp_path):
    return shutil.copytree(tiny_corpus, tmp_path / "corpus")


@pytest.fixture(scope="session")
def trained(tiny_corpus, tmp_path_factory):
    """A work folder after stages 1 to 13 of run.sh, and what the run printed. Do not change it: `work` is a copy."""
    folder = tmp_path_factory.mktemp("trained")
    command = [ROOT / "run.sh", "--stage", "1", "--stop-stage", "13", "--corpus", tiny_corpus, *TINY]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


@pytest.fixture
def work(trained, tmp_path, monkeypatch, cli):
    """The current folder, holding the trained model."""
    folder = shutil.copytree(trained[0], tmp_path / "work", symlinks=True)
    monkeypatch.chdir(folder)
    cli("run", *TINY)
    return folder


@pytest.fixture
def cli(capsys):
    """Runs a command in this process and returns what it printed. `refused` expects one line of error instead."""

    def run(*words, status=0):
        capsys.readouterr()
        result = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert result == status, printed.err
        return printed

    def refused(*words):
        (line,) = run(*words, status=2).err.splitlines()
        assert line.startswith("error: ")
        return line

    run.refused = refused
    return run


@pytest.fixture(scope="session")
def towers(tmp_path_factory):
    """Folders of narrow, random pretrained models, with as many layers as the real ones."""
    import torch
    import transformers

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("towers")
    size = {"hidden_size": 32, "num_hidden_layers": 12, "num_attention_heads": 2, "intermediate_size": 32}
    audio = {**size, "conv_dim": [16] * 7, "num_conv_pos_embedding_groups": 2}
    configs = {
        "hubert": transformers.HubertConfig(**audio),
        "wavlm": transformers.WavLMConfig(**audio),
        "xlsr": transformers.Wav2Vec2Config(**audio, do_stable_layer_norm=True, feat_extract_norm="layer"),
        "whisper": transformers.WhisperConfig(
            d_model=32,
            encoder_layers=12,
            decoder_layers=1,
            encoder_attention_heads=2,
            decoder_attention_heads=2,
            encoder_ffn_dim=32,
            decoder_ffn_dim=32,
        ),
        "vit": transformers.ViTConfig(**size, image_size=32),
    }
    for name, config in configs.items():
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
    return {name: str(folder / name) for name in configs}


@pytest.fixture(scope="session")
def model(trained):
    return next(trained[0].glob("exp/asr_train_*"))


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """The published models' layout, with the real weights of an English wav2vec2."""
    from stand_in import write_stand_in

    return write_stand_in(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def narrow_release(towers, tmp_path_factory):
    """The same layout with narrow, random towers: one for kk and ru, and two for rukk."""
    import torch
    from stand_in import write_release
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    torch.manual_seed(0)
    root, symbols = tmp_path_factory.mktemp("narrow"), [*"-_|абвгдежзийклмнопрстуыәғқңөұүі", "[UNK]"]
    size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 32}
    config = Wav2Vec2Config(**size, conv_dim=[16] * 7, num_conv_pos_embedding_groups=2)
    for lang, count in {"kk": 1, "ru": 1, "rukk": 2}.items():
        head = torch.nn.Linear(32 * count, len(symbols) + 1)
        write_release(root / "asr" / lang, [Wav2Vec2Model(config) for _ in range(count)], head, symbols)
    return root


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*quiet, "--autoplay-policy=no-user-gesture-required"]
        )
