import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from tiny import ROOT, frames_of

from espnet_avsr import Recognizer
from espnet_avsr.io.tables import read_table


def espnet_avsr(*words, python=(), **options):
    return subprocess.run(
        [sys.executable, *python, "-m", "espnet_avsr", *words], capture_output=True, check=False, **options
    )


def test_transcribe_says_what_stage_12_said(trained, model):
    decoded = read_table(next(model.glob("decode_*/test/text")))
    videos = read_table(trained[0] / "data/test/video.scp")
    done = espnet_avsr("transcribe", *videos.values(), "--model", model, text=True)
    assert done.stdout.splitlines() == [f"{video}\t{decoded[key]}" for key, video in videos.items()]
    assert (done.returncode, done.stderr) == (0, "")
    assert Recognizer.load(model).transcribe(videos[min(videos)]).text == decoded[min(videos)]


def test_transcribe_uses_the_streams_there_are_and_goes_on_past_a_bad_file(data, model, cli, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(121 * 8000), 8000)
    names = ["cut_off.mp4", "no_face.mp4", "no_audio.mp4", "telephone_8k.wav", "five_frames.mp4"]
    files = [*(data / "awkward" / name for name in names), tmp_path / "long.wav"]
    printed = cli("transcribe", *files, "--model", model, "--out", tmp_path / "out", "--format", "json", status=2)
    streams = {file.stem: json.loads(file.read_text("utf-8"))["streams"] for file in (tmp_path / "out").glob("*.json")}
    assert streams == {
        "no_face": ["audio"],
        "no_audio": ["video"],
        "telephone_8k": ["audio"],
        "five_frames": [],
        "long": [],
    }
    for said in ("cut_off.mp4 cannot be decoded", "from sound alone", "from the lips alone", "long.wav: no speech"):
        assert said in printed.err


def test_transcribe_refuses_to_overwrite_a_reference_or_to_guess_a_model(corpus, model, cli):
    video = corpus / "voice01/001.mp4"
    assert "so it is kept" in cli.refused("transcribe", video, "--model", model, "--out", video.parent)
    assert "not a trained model" in cli.refused("transcribe", video, "--model", corpus)


def test_roi_writes_the_crops_of_stage_3(trained, cli, tmp_path):
    key, video = min(read_table(trained[0] / "data/test/video.scp").items())
    cli("roi", video, "--out", tmp_path)
    assert np.array_equal(
        frames_of(tmp_path / "001.mp4"), frames_of(read_table(trained[0] / "dump/raw/test/video.scp")[key])
    )


def test_roi_names_what_it_cannot_crop_and_goes_on(data, cli, tmp_path):
    names = ["no_face.mp4", "telephone_8k.wav", "cut_off.mp4", "absent.mp4", "reference.mp4"]
    printed = cli("roi", *(data / "awkward" / name for name in names), "--out", tmp_path, "--nj", 2, status=2)
    assert all(name in line for name, line in zip(names[:-1], printed.err.splitlines(), strict=True))
    assert [file.name for file in tmp_path.iterdir()] == ["reference.mp4"]


def test_roi_overwrites_neither_an_input_nor_its_own_output(corpus, cli, tmp_path):
    assert "would be overwritten" in cli.refused("roi", corpus / "voice01/001.mp4", "--out", corpus / "voice01")
    assert "would both become" in cli.refused("roi", *corpus.glob("*/001.mp4"), "--out", tmp_path)


def test_normalize_keeps_lines_in_step():
    assert espnet_avsr("normalize", input="\ufeffБір, 2!\r\n\r\n…\nҮш".encode()).stdout.decode() == "бір екі\n\n\nүш\n"
    done = espnet_avsr("normalize", input="бар".encode("cp1251"))
    assert (done.returncode, b"not UTF-8" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "words", [["--help"], ["run", "--help"], ["transcribe", "--help"], ["normalize"], ["score", "a", "a"]]
)
def test_light_commands_load_no_torch(words, tmp_path):
    (tmp_path / "a").write_text("u 1 word\n")
    done = espnet_avsr(*words, python=["-X", "importtime"], input=b"1\n", cwd=tmp_path)
    assert (done.returncode, b"espnet_avsr.cli" in done.stderr, b"torch" in done.stderr) == (0, True, False)


def test_the_wheel_holds_every_module_and_config(tmp_path):
    for folder in ("espnet_avsr", "conf", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for file in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("dist/*.whl")), tmp_path / "site", "zip")

    def names(folder):
        return {file.relative_to(folder).as_posix() for file in folder.rglob("*.*")}

    expected = names(tmp_path / "espnet_avsr") | {f"conf/{name}" for name in names(tmp_path / "conf")}
    assert names(tmp_path / "site" / "espnet_avsr") == expected
