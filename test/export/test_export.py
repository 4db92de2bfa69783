import json

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from tiny import QUICK, config_of

from espnet_avsr import Recognizer, UserError
from espnet_avsr.export.traceable import Traceable
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip
from espnet_avsr.store.loader import load_model

GREEDY = {"inference_config": "decode_greedy", "inference_args": "--precision fp32"}


def words(model, video, **options):
    return [(word.text, word.start) for word in Recognizer.load(model, **options).transcribe(video).words]


@pytest.fixture(scope="module")
def video(trained):
    return min(read_table(trained[0] / "data/test/video.scp").values())


def test_the_audio_visual_path_for_triton(model, video, cli, tmp_path):
    from google.protobuf import text_format
    from tritonclient.grpc import model_config_pb2

    assert "takes sound and lip crops" in cli("export", model, "--format", "triton", "--out", tmp_path / "repo").out
    (folder,) = (tmp_path / "repo").iterdir()
    config = text_format.Parse((folder / "config.pbtxt").read_text(), model_config_pb2.ModelConfig())
    session = onnxruntime.InferenceSession(folder / "1/model.onnx")
    graph = {
        x.name: [n if isinstance(n, int) else -1 for n in x.shape]
        for x in (*session.get_inputs(), *session.get_outputs())
    }
    assert config.name == folder.name
    assert {tensor.name: list(tensor.dims) for tensor in (*config.input, *config.output)} == graph
    assert graph["log_probs"][2] == len(read_table(model / "tokens.txt"))
    assert Recognizer.load(tmp_path / "repo").transcribe(video).streams == ("audio", "video")
    assert words(folder, video) == words(model, video, **GREEDY)
    assert b"espnet_avsr/nn" not in (folder / "1/model.onnx").read_bytes()
    assert "there already" in cli.refused("export", model, "--format", "onnx", "--out", tmp_path / "repo")


def test_a_release_as_int8_onnx(narrow_release, video, cli, tmp_path):
    import onnx

    cli("export", narrow_release / "asr/rukk", "--format", "onnx", "--int8", "--out", tmp_path / "out")
    assert "MatMulInteger" in {node.op_type for node in onnx.load(tmp_path / "out/model.onnx").graph.node}
    assert Recognizer.load(tmp_path / "out/model.onnx").transcribe(video).words
    facts = tmp_path / "out/export.json"
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="later release"):
        Recognizer.load(tmp_path / "out")


@pytest.mark.parametrize(
    ("config", "forms"), [("train_ctc_dual", ["torchscript"]), ("train_avsr", ["torchscript", "onnx"])]
)
def test_pretrained_towers(config, forms, work, cli, towers, video):
    small = {"encoder_conf": {"num_blocks": 1}} if config == "train_avsr" else {}
    (work / "mine.yaml").write_text(yaml.safe_dump(config_of(config, towers, num_workers=0, **small)))
    cli(
        "run",
        "--stage",
        11,
        "--stop-stage",
        11,
        "--asr_config",
        "mine.yaml",
        "--asr_args",
        f"{QUICK} 1",
        "--asr_tag",
        "x",
    )
    for form in forms:
        cli("export", "exp/asr_x", "--format", form, "--out", form)
        without = " --without video" * (form == "torchscript")
        expected = Recognizer.load(
            "exp/asr_x", inference_config="decode_greedy", inference_args=f"--precision fp32{without}"
        )
        assert Recognizer.load(form, **GREEDY).transcribe(video).text == expected.transcribe(video).text != ""


def test_torchscript_loads_the_cards_way(model, cli, tmp_path):
    cli("export", model, "--format", "torchscript", "--out", tmp_path / "out")
    rows = [line.split("\t") for line in (tmp_path / "out/asr/kk/tokens.lst").read_text().splitlines()]
    script, batch = torch.jit.load(tmp_path / "out/asr/kk/model.pt").eval(), torch.randn(2, 12_345)
    logits = script(batch)[0]
    assert [int(index) for _, index in rows] == list(range(logits.shape[2] - 1))
    assert {"|", "[UNK]", "а"} <= {symbol for symbol, _ in rows}
    acoustic = load_model(model).ctc_output()
    blank = acoustic.log_probs([Clip(batch[0].numpy())])[0][:, acoustic.blank]
    assert logits[0, :, -1].tolist() == pytest.approx(blank, abs=1e-3)
    torch.testing.assert_close(logits[1], script(batch[1:])[0][0], atol=1e-3, rtol=0)
    # The "meta" device stands in for a GPU: a tensor that the script made on the CPU could not meet its input.
    for module in script.modules():
        for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
            setattr(module, name, tensor.to("meta"))
    with torch.jit.optimized_execution(False):
        assert script(batch.to("meta"))[0].is_meta
    assert "cpu" not in str(script.inlined_graph)
    assert b"site-packages" not in (tmp_path / "out/asr/kk/model.pt").read_bytes()


def test_an_export_that_differs_is_refused(model):
    source = Traceable(load_model(model), None)
    with pytest.raises(UserError, match="differs from its source"):
        source.check(lambda clips: [np.roll(each, 1, 1) for each in source.acoustic.log_probs(clips)], 0.15)
