import json
import shutil
import tarfile
from dataclasses import replace

import yaml
from tiny import ROOT

from espnet_avsr.recipe.run_settings import RunSettings
from espnet_avsr.score.differences import find_differences
from espnet_avsr.score.results import Result, comparison


def test_two_runs_each_show_their_value():
    differences = find_differences([{"seed": 0, "conf": {"lr": 1.0, "n": 2}}, {"seed": 0, "conf": {"lr": 0.5, "n": 2}}])
    assert (differences.by_run, differences.usual) == ([["conf.lr: 1"], ["conf.lr: 0.5"]], [])


def test_a_missing_block_is_one_difference_and_a_usual_value_stands_once():
    runs = [{"video": {"size": 88, "layers": 4}}, {"video": {"size": 88, "layers": 6}}, {"video": None}]
    differences = find_differences(runs)
    assert differences.by_run == [["video.layers: 4"], ["video.layers: 6"], ["video: not set"]]
    assert differences.usual == ["video: present"]


def test_results_of_an_earlier_version_say_how_they_differ(tmp_path):
    with tarfile.open(ROOT / "test/stored/work_0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (file,) = tmp_path.glob("exp/*/*/test/score_wer/result.json")
    first = Result.load(file)
    other = shutil.copytree(tmp_path / "exp" / first.experiment, tmp_path / "exp/asr_other")
    config = yaml.safe_load((other / "config.yaml").read_text()) | {"max_epoch": 9, "token_type": "bpe"}
    (other / "config.yaml").write_text(yaml.safe_dump(config))
    decoding = json.loads((other / first.decoding / "test/decoding.json").read_text())
    decoding["search"]["beam_size"] = 3
    (other / first.decoding / "test/decoding.json").write_text(json.dumps(decoding))

    settings = RunSettings(tmp_path / "exp")
    table = "\n".join(comparison([first, replace(first, experiment="asr_other")], read_settings=settings.read))
    tokens = len(config["token_list"])
    assert f"|max_epoch: 2; tokens: {tokens} char; decode.beam_size: 10|" in table
    assert f"|max_epoch: 9; tokens: {tokens} bpe; decode.beam_size: 3|" in table
    utterances = len(next(tmp_path.glob("exp/asr_stats_*/train/utt2spk")).read_text().splitlines())
    assert settings.read(first)["training data"].startswith(f"{utterances} utterances")
    assert "differ" not in "\n".join(comparison([first], read_settings=settings.read))
