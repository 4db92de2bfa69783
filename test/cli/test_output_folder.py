import os

import pytest

COMMANDS = [
    ("transcribe", "missing.wav", "--model", "missing"),
    ("roi", "missing.mp4"),
    ("export", "missing", "--format", "onnx"),
    ("punctuate", "train", __file__),
    ("corpus", "stats", "."),
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_folder_that_cannot_be_made_is_found_before_anything_is_read(command, cli, tmp_path):
    (tmp_path / "file").touch()
    assert "is not a folder; give another --out" in cli.refused(*command, "--out", tmp_path / "file/new")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write to a folder whatever its permissions are")
def test_a_folder_without_write_permission(cli, tmp_path):
    (tmp_path / "locked").mkdir(mode=0o555)
    assert "Permission denied" in cli.refused(*COMMANDS[0], "--out", tmp_path / "locked/new")


def test_the_check_leaves_nothing_behind(cli, tmp_path):
    cli("roi", "missing.mp4", "--out", tmp_path / "new/deep", status=2)
    assert not any(tmp_path.iterdir())
