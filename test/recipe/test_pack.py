import shutil
import zipfile

import pytest
import torch
import yaml
from tiny import QUICK, SMALL, TINY, config_of

from espnet_avsr import Recognizer, UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.store.loader import load_model


def test_a_pack_stands_alone_and_holds_nothing_private(work, cli, towers, tmp_path, monkeypatch):
    own = {name: str(shutil.copytree(folder, work / "towers" / name)) for name, folder in towers.items()}
    (work / "mine.yaml").write_text(yaml.safe_dump(config_of("train_avsr", own, num_workers=0)))
    options = [
        "--asr_config",
        "mine.yaml",
        "--asr_args",
        f"{QUICK} 1",
        "--inference_args",
        "--beam_size 2",
        "--asr_tag",
        "x",
    ]
    cli("run", "--stage", 11, *options)
    cli("run", "--stage", 14, *options)
    pack, decoded = shutil.copy("exp/asr_x/asr_x.zip", tmp_path), read_table(next(work.glob("exp/asr_x/*/test/text")))
    videos, learnt = read_table(work / "data/test/video.scp"), read_table(work / "data/train/text")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(work)
    recognizer = Recognizer.load(pack)
    assert {key: recognizer.transcribe(video).text for key, video in videos.items()} == decoded
    with zipfile.ZipFile(pack) as archive:
        everything, card = b"".join(map(archive.read, archive.namelist())), archive.read("README.md").decode()
        assert not [name for name in archive.namelist() if name.endswith((".pth", ".pt", ".bin", ".pkl"))]
    assert not [secret for secret in (str(tmp_path), *learnt, *learnt.values()) if secret.encode() in everything]
    assert "|WER|CER|" in card
    assert "12 utterances" in card


def test_training_starts_from_a_pack_with_another_token_list(work, cli, model):
    cli("run", "--stage", 14, *TINY)
    pack, still = next(work.glob("exp/*/*.zip")), f"{QUICK} 1 --optim_conf lr=0.0"
    options = ["--pretrained_model", pack, "--token_type", "bpe", "--nbpe", 45, "--asr_args", still, "--asr_tag", "x"]
    cli("run", "--stage", 5, "--stop-stage", 11, *options)
    old, new = load_model(model).network, load_model(work / "exp/asr_x").network
    assert old.token_list != new.token_list
    assert torch.equal(old.encoder.project.weight, new.encoder.project.weight)
    for layer in (lambda m: m.ctc.ctc_lo, lambda m: m.decoder.embed[0], lambda m: m.decoder.output_layer):
        assert torch.equal(*(layer(each).weight[each.token_list.index("а")] for each in (old, new)))


def test_a_pack_is_never_stale(work, cli):
    cli("run", "--stage", 14, *TINY)
    (pack,) = work.glob("exp/*/*.zip")
    before, longer = pack.read_bytes(), [*SMALL, "--asr_args", f"{QUICK} 3"]
    cli("run", "--stage", 11, "--stop-stage", 11, *longer)
    assert "run from --stage 12" in cli.refused("run", "--stage", 14, *longer)
    cli("run", "--stage", 12, "--stop-stage", 14, *longer)
    assert pack.read_bytes() != before


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.txt": ""}, "not a pack"),
        ({"config.yaml": "format_version: 2", "model.safetensors": ""}, "later release"),
        (None, "damaged"),
    ],
)
def test_what_is_not_a_pack(members, message, tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK")
    if members:
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
    with pytest.raises(UserError, match=message):
        Recognizer.load(tmp_path / "a.zip")
