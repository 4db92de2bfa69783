import os
import resource

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, atomic_folder
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.sound import load_sound, save_sound

WORD = st.text("aә1-_/(", min_size=1)


@given(st.dictionaries(WORD, st.lists(WORD).map(" ".join)), st.sampled_from(["\n", "\r\n", "\r", "\n\n \n"]))
def test_a_table_reads_back_with_any_line_end(tmp_path_factory, table, line_end):
    file = tmp_path_factory.getbasetemp() / "table"
    write_table(file, table)
    file.write_bytes(file.read_text("utf-8").replace("\n", line_end).encode("utf-8-sig"))
    assert read_table(file) == table


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (tmp_path / "folder").mkdir()
    (file := tmp_path / "folder" / "file").write_text("old")
    with pytest.raises(KeyError), atomic_file(file) as partial, atomic_folder(file.parent) as folder:
        partial.write_text("new")
        (folder / "file").write_text("new")
        raise KeyError
    assert (file.read_text(), sorted(tmp_path.rglob("*"))) == ("old", [file.parent, file])


def test_a_stored_file_is_deleted_for_damage_and_never_for_an_error_that_passes(tmp_path, monkeypatch):
    save_sound(file := tmp_path / "clip.flac", np.sin(np.arange(800)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    lowest_free = os.open(os.devnull, os.O_RDONLY)
    os.close(lowest_free)
    with pytest.raises(UserError, match="Too many open files"):
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
            load_sound(str(file))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)

    def fail_once(*_, **__):
        monkeypatch.undo()
        raise soundfile.SoundFileError

    monkeypatch.setattr(soundfile, "read", fail_once)
    assert len(load_sound(str(file))) == 800
    file.write_bytes(b"fLaC and no more")
    with pytest.raises(UserError, match="was damaged"):
        load_sound(str(file))
    assert not file.exists()
