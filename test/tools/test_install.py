"""Which torch tools/install.sh asks for. A script stands in for uv, so nothing is downloaded."""

import os
import shutil
import subprocess
import sys

import pytest
from tiny import ROOT

UV = """#!/bin/bash
case "$*" in
    "pip compile"*) exit "$INDEX_STATUS" ;;
    "pip install"*"--torch-backend auto") echo suitable >>"$LOG"; exit "$DOWNLOAD_STATUS" ;;
    "pip install"*) echo default >>"$LOG" ;;
esac
"""


@pytest.mark.parametrize(
    ("situation", "installs"),
    [
        ({}, ["suitable"]),
        ({"INDEX_STATUS": "2"}, ["default"]),
        ({"DOWNLOAD_STATUS": "2"}, ["suitable", "default"]),
        ({"program": "sbatch"}, ["default"]),
        ({"torch": "2.14.1"}, ["default"]),
        ({"torch": "2.14.1+cpu"}, ["suitable"]),
    ],
)
def test_the_build_of_torch(situation, installs, tmp_path):
    if shutil.which("sbatch") or shutil.which("nvidia-smi"):
        pytest.skip("this machine's own sbatch or nvidia-smi would decide")
    for folder in ("tools", "bin", ".venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("tools/install.sh", "tools/requirements.lock", "setup.cfg"):
        shutil.copy(ROOT / file, tmp_path / file)
    (tmp_path / ".venv/bin/python").symlink_to(sys.executable)
    if "torch" in situation:
        (tmp_path / f".venv/lib/python3.12/site-packages/torch-{situation['torch']}.dist-info").mkdir(parents=True)
    for program in ("uv", "espeak-ng", situation.get("program", "uv")):
        (tmp_path / "bin" / program).write_text(UV)
        (tmp_path / "bin" / program).chmod(0o755)
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "LOG": tmp_path / "log", "AVSR_LANDMARKS": "unused"}
    env |= {"INDEX_STATUS": "0", "DOWNLOAD_STATUS": "0", **situation}
    for _ in range(2):  # the second time there is nothing to do
        subprocess.run([tmp_path / "tools/install.sh"], env=env, check=True)
    assert (tmp_path / "log").read_text().split() == installs
