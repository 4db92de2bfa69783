import csv
import json
import statistics
import subprocess
import sys

import pytest
import yaml
from tiny import QUICK, ROOT

from espnet_avsr.config.files import find_config
from espnet_avsr.experiment.design import Design

ATTACK = "=1+1 <script>document.title='ran'</script> 50% & $x_1$ | \\input{a}"
STUDY = {
    "seeds": [0, 1000],
    "options": {"asr_args": f"{QUICK} 1", "inference_args": "--beam_size 2", "nj": 1},
    "systems": {
        "audio": {"asr_config": "train_small_audio_only"},
        "full": {"asr_config": "train_small", "title": ATTACK},
        "bpe": {"asr_config": "train_small_video_only", "token_type": "bpe", "nbpe": 45},
    },
    **{"baseline": "audio", "proposed": "full", "audio_only": "audio", "video_only": "bpe"},
    "conditions": ["babble_0dB", "lost_30", "reverb"],
}


def rows(file):
    return list(csv.DictReader(file.open(encoding="utf-8-sig")))


def test_a_study_from_start_to_report_and_again(corpus, tmp_path, cli, browser, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    (corpus / "speakers.csv").write_text("speaker;gender\n" + "".join(f"{s.name};f\n" for s in corpus.glob("voice*")))
    assert cli("experiment", "mine.yaml", "--corpus", corpus, "--seeds", 1, "--runs", 2).out.count("Stage 3:") == 1
    first = {file: file.stat().st_mtime_ns for file in tmp_path.glob("exp/asr_*/*.pth")}
    cli("experiment", "mine.yaml")
    assert len(list(tmp_path.glob("exp/asr_train_*"))) == 6
    assert all(file.stat().st_mtime_ns == time for file, time in first.items())

    report = tmp_path / "exp/report_mine"
    results = tmp_path.glob("exp/asr_train_small_char_*/*/test/score_wer/result.json")
    rates, full = [json.loads(file.read_text())["cer"] for file in results], rows(report / "errors.csv")[1]
    assert (float(full["CER"]), float(full["CER SD"])) == pytest.approx(
        (statistics.mean(rates), statistics.stdev(rates))
    )
    assert full["System"] == f"'{ATTACK}"
    assert len(rows(report / "runs.csv")) == 6 * 3
    assert [row["Gender"] for row in rows(report / "by_gender.csv")] == ["female"]
    assert [row["Tokens"] for row in rows(report / "tokens.csv")] == ["char", "bpe"]
    assert "no --rir_folder" in (report / "report.md").read_text()

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((report / "report.html").as_uri())
    assert (page.title(), len(requests)) == ("Study: mine", 1)
    assert ATTACK in page.locator("td").all_inner_texts()
    assert "Rules found these errors" in page.inner_text("body")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 2

    speaker = rows(report / "by_speaker.csv")[0]["Speaker"]
    cli("corpus", "erase", "--speaker", speaker, "--yes")
    assert not report.exists()


def test_a_failed_run_does_not_stop_the_others(work, cli):
    broken = {"asr_config": "train_small", "inference_args": "--search greedy"}
    study = {**STUDY, "seeds": [0], "conditions": [], "systems": {**STUDY["systems"], "full": broken}}
    (work / "mine.yaml").write_text(yaml.safe_dump(study))
    assert "no effect in the greedy search" in cli.refused("experiment", "mine.yaml")
    assert len(list(work.glob("exp/asr_train_*"))) == 1  # found before any training
    study["systems"]["full"] = {"asr_config": "train_small_audio_only", "inference_args": "--without audio"}
    (work / "mine.yaml").write_text(yaml.safe_dump(study))
    assert (
        "error: full, seed 0: without: audio" in cli("experiment", "mine.yaml", "--systems", "full,audio", status=2).err
    )
    assert [row["System"] for row in rows(work / "exp/report_mine/errors.csv")] == ["audio"]
    assert "failed, and is not in the tables: without: audio" in (work / "exp/report_mine/report.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"baselin": "audio"}, "did you mean baseline?"),
        ({"proposed": "ful"}, "no system ful"),
        ({"conditions": ["bable_0dB"]}, "not a condition"),
        ({"seeds": [1, 1]}, "no seed twice"),
        ({"options": {"roi": 3}}, "unknown option --roi"),
        ({"systems": {"audio": {"roi_size": 48}}}, "systems.audio.roi_size"),
    ],
)
def test_mistakes_in_a_study(change, message, cli, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(STUDY | change))
    assert message in cli.refused("experiment", tmp_path / "mine.yaml", "--workdir", tmp_path)


@pytest.mark.parametrize("file", [*ROOT.glob("conf/experiments/*.yaml"), ROOT / "egs2/grid/avsr1/conf/robustness.yaml"])
def test_shipped_studies_name_configs_that_exist(file):
    assert all(find_config(ROOT / system["asr_config"]) for system in Design.read(file).systems.values())


def test_its_help_loads_no_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "espnet_avsr", "experiment", "-h"], capture_output=True, text=True
    )
    assert "--seeds" in done.stdout
    assert "torch" not in done.stderr
