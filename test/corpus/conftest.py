import pytest


@pytest.fixture
def stage_1(cli, tmp_path, monkeypatch):
    """Runs stage 1 in the current folder, `tmp_path`, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda corpus, *options: cli("data", "--corpus", corpus, "--nj", 1, *options).out
