import zipfile

import pytest
import torch
import yaml
from tiny import QUICK, ROOT

from espnet_avsr import Recognizer, UserError
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip
from espnet_avsr.models.families import FAMILIES
from espnet_avsr.store.loader import load_model

PACK = ROOT / "test/stored/bpe_and_ngram_0.2.zip"


def test_a_new_family_takes_one_file_and_one_line(work, cli, monkeypatch):
    monkeypatch.setitem(FAMILIES, "spectrum", "tiny_family:Spectrum")
    config = {
        "model": "spectrum",
        "optim": "adam",
        "num_workers": 0,
        "best_model_criterion": [["valid", "loss", "min"]],
    }
    (work / "mine.yaml").write_text(yaml.safe_dump(config))
    options = ["--asr_config", "mine.yaml", "--asr_args", f"{QUICK} 1", "--asr_tag", "x"]
    cli("run", "--stage", 11, "--stop-stage", 14, *options)
    key, video = min(read_table(work / "data/test/video.scp").items())
    decoded = read_table(next(work.glob("exp/asr_x/decode_greedy*/test/text")))[key]
    assert Recognizer.load("exp/asr_x/asr_x.zip").transcribe(video).text == decoded != ""
    assert "no CTC path that can be exported" in cli.refused("export", "exp/asr_x", "--format", "onnx", "--out", "o")


@pytest.mark.parametrize(("lang", "letter"), [("kk", "қ"), ("ru", "я")])
def test_a_multilingual_model_runs_the_adapter_of_the_language(lang, letter, towers, tmp_path):
    """In the layout of MMS. Each language's head here gives one letter only."""
    import json

    import transformers
    from safetensors.torch import save_file

    vocabularies = {code: {"<pad>": 0, "|": 1, own: 2} for code, own in {"eng": "e", "kaz": "қ", "rus": "я"}.items()}
    vocabularies["kaz"]["<unk>"] = 3
    (tmp_path / "vocab.json").write_text(json.dumps(vocabularies))
    transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"), target_lang="eng").save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    config = transformers.AutoConfig.from_pretrained(towers["xlsr"], adapter_attn_dim=4, vocab_size=3)
    (net := transformers.Wav2Vec2ForCTC(config)).save_pretrained(tmp_path)
    for code, vocabulary in vocabularies.items():
        adapter = {name: weight for name, weight in net.state_dict().items() if "adapter_layer" in name}
        adapter |= {"lm_head.weight": torch.zeros(len(vocabulary), 32), "lm_head.bias": torch.eye(len(vocabulary))[2]}
        save_file(adapter, tmp_path / f"adapter.{code}.safetensors")
    ctc = load_model(tmp_path, lang).ctc_output()
    (log_probs,) = ctc.log_probs([Clip(torch.randn(4000).numpy())])
    assert {ctc.tokens[best] for best in log_probs.argmax(1)} == {letter}
    with pytest.raises(UserError, match="no adapter for uzb"):
        load_model(tmp_path, "uzb").ctc_output()


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_pack_is_named(compression, tmp_path):
    with zipfile.ZipFile(PACK) as original, zipfile.ZipFile(pack := tmp_path / "a.zip", "w", compression) as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name))
        start = copy.getinfo("model.safetensors").header_offset + 60
    content = bytearray(pack.read_bytes())
    content[start : start + 40] = b"\xff" * 40
    pack.write_bytes(content)
    with pytest.raises(UserError, match=r"a\.zip is damaged"):
        load_model(pack)


def test_a_pack_is_unpacked_only_while_its_model_lives():
    model = load_model(PACK)
    assert (folder := model.folder).is_dir()
    del model
    assert not folder.exists()
