"""Stock ESPnet and espnet_model_zoo, given our models."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from espnet2.bin.asr_inference import Speech2Text as StockSpeech2Text
from espnet_model_zoo.downloader import ModelDownloader
from huggingface_hub import ModelCard, constants
from tiny import QUICK, TINY, config_of, frames_of

import espnet_avsr.plugin  # noqa: F401
from espnet_avsr import Recognizer, Speech2Text, UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.crop_file import load_crops
from espnet_avsr.media.sound import read_sound

STAGE_12 = {"beam_size": 10, "ctc_weight": 0.3, "ctc_window_margin": 0}


def words(nbest):
    return " ".join(nbest[0][0].replace(" ⁇ ", "<unk>").split())  # SentencePiece has its own sign for it


def stored(work, name):
    return read_table(work / "dump/raw/test" / name)


def stock_words(speech2text, work):
    return {key: words(speech2text(soundfile.read(file)[0])) for key, file in stored(work, "wav.scp").items()}


def test_stock_espnet_gives_the_words_of_stage_12_without_video(work, cli):
    cli("run", "--stage", 12, *TINY, "--test_sets", "test", "--inference_args", "--without video")
    (decoded,) = work.glob("exp/asr_train_*/decode_avsr_without_video*/test/text")
    model = decoded.parents[2]
    stock = StockSpeech2Text(model / "config.yaml", model / "valid.loss.ave.pth", **STAGE_12)
    assert stock_words(stock, work) == read_table(decoded)
    assert any(read_table(decoded).values())


def test_our_speech2text_reads_lips_too(trained, model):
    speech2text = Speech2Text(model / "config.yaml", model / "valid.loss.ave.pth")
    (decoded,) = model.glob("decode_*/test")
    key, file = min(stored(trained[0], "video.scp").items())
    speech = soundfile.read(stored(trained[0], "wav.scp")[key])[0]
    nbest = speech2text(speech, video=load_crops(Path(file), speech2text.asr_model.video.pixels)[0])
    score = float(read_table(decoded / "score")[key])
    assert (words(nbest), nbest[0][3].score) == (read_table(decoded / "text")[key], pytest.approx(score, abs=2e-3))
    assert speech2text(speech, video=np.stack(frames_of(file)))[0][3].score == pytest.approx(score, rel=0.02)
    assert speech2text(speech)[0][3].score != pytest.approx(score, rel=0.02)
    with pytest.raises(UserError, match="must be uint8"):
        speech2text(speech, video=np.zeros((5, 96, 96)))


def test_a_pack_of_release_0_2(data):
    speech2text = Speech2Text.from_pretrained(data / "models/grid_0.2.zip")
    assert words(speech2text(read_sound(str(data / "awkward/reference.mp4")))) == "bin blue at f three soon"


def test_a_pack_suits_the_model_zoo_and_the_hub(work, cli, towers, tmp_path, monkeypatch):
    """With what is hardest to move: pretrained networks, subwords, and one of ESPnet's own encoders."""
    config = config_of("train_conformer", towers, num_workers=0, encoder_conf={"output_size": 16, "num_blocks": 1})
    (work / "mine.yaml").write_text(yaml.safe_dump(config))
    options = ["--asr_config", "mine.yaml", "--asr_args", f"{QUICK} 1", "--token_type", "bpe", "--nbpe", 45]
    options += ["--inference_args", "--without video --maxlenratio 0.1", "--test_sets", "test", "--asr_tag", "x"]
    cli("run", "--stage", 5, "--stop-stage", 14, *options)
    pack, decoded = work / "exp/asr_x/asr_x.zip", read_table(next(work.glob("exp/asr_x/*/test/text")))
    files = ModelDownloader(tmp_path / "zoo").download_and_unpack(str(pack))
    assert stock_words(StockSpeech2Text(**files, **STAGE_12, maxlenratio=0.1), work) == decoded

    repository = tmp_path / "hub/models--someone--model"
    with zipfile.ZipFile(pack) as archive:
        archive.extractall(snapshot := repository / "snapshots" / ("a" * 40))
    for file, text in {"refs/main": "a" * 40, f".no_exist/{'a' * 40}/config.json": ""}.items():
        (repository / file).parent.mkdir(parents=True)
        (repository / file).write_text(text)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    video = min(read_table(work / "data/test/video.scp").values())
    assert Recognizer.load("someone/model").transcribe(video) == Recognizer.load(pack).transcribe(video)
    card = ModelCard.load(snapshot / "README.md").data
    assert (card.language, card.library_name, card.pipeline_tag) == ("kk", "espnet", "automatic-speech-recognition")
    assert [result.metric_type for result in card.eval_results] == ["wer", "cer"]
