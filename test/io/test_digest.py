import os

import pytest

from espnet_avsr.io import digest
from espnet_avsr.io.digest import digests_kept_in, remembered_digest


@pytest.fixture
def reads(monkeypatch):
    """The files that are read. Even one that was just written may be remembered."""
    files, read = [], digest.content_digest
    monkeypatch.setattr(digest, "_SETTLING_SECONDS", -1)
    monkeypatch.setattr(digest, "_BYTES_WORTH_SAVING", 1)
    monkeypatch.setattr(digest, "content_digest", lambda path: files.append(path.name) or read(path))
    return files


def test_a_later_run_reads_a_file_again_only_if_it_has_changed(reads, tmp_path):
    def in_a_new_run():
        with digests_kept_in(tmp_path / "memory"):
            return remembered_digest(tmp_path / "secret")

    (tmp_path / "secret").write_text("abc")
    assert in_a_new_run() == in_a_new_run() == "ba7816bf8f01cfea4141"  # the start of SHA-256's test vector
    assert reads == ["secret"]
    before = (tmp_path / "secret").stat()
    while (tmp_path / "secret").stat().st_ctime_ns == before.st_ctime_ns:
        (tmp_path / "secret").write_text("abd")
        os.utime(tmp_path / "secret", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert in_a_new_run() != "ba7816bf8f01cfea4141"
    assert "secret" not in (tmp_path / "memory").read_text()


def test_a_folder_is_known_by_its_files_and_not_by_its_place(tmp_path):
    for name, weights in {"a": "1", "b": "1", "c": "2"}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").write_text(weights)
    (tmp_path / "b/.DS_Store").touch()
    assert remembered_digest(tmp_path / "a") == remembered_digest(tmp_path / "b") != remembered_digest(tmp_path / "c")
