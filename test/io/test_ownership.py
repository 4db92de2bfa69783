import pickle
import shutil

import pytest

from espnet_avsr.io.ownership import NotOurs, is_current, may_replace, owned_file, owned_folder, remove_if_ours


def write(path, text, **options):
    with owned_file(path, **options) as partial:
        partial.write_text(text)


def test_our_file_is_replaced_until_a_person_edits_it(tmp_path):
    file = tmp_path / "talk.srt"
    write(file, "first", made_from=["model", 1])
    write(file, "second", made_from=["model", 2])
    assert is_current(file, ["model", 2]) and not is_current(file, ["model", 1])
    file.write_text("Second")
    assert not (may_replace(file) or is_current(file, ["model", 2]) or remove_if_ours(file))
    with pytest.raises(NotOurs, match=r"talk\.srt") as caught:
        write(file, "third")
    assert file.read_text() == "Second"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    write(file, "third", overwrite=True)
    assert file.read_text() == "third"
    assert remove_if_ours(file)
    assert not list(tmp_path.iterdir())


def test_files_and_links_that_we_never_wrote_are_kept(tmp_path):
    (tmp_path / "theirs").write_text("")
    (tmp_path / "link").symlink_to("nowhere")
    for name in ("theirs", "link"):
        assert not may_replace(tmp_path / name)
        with pytest.raises(NotOurs):
            write(tmp_path / name, "ours")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "theirs"]


def test_an_edit_saved_during_the_work_is_kept(tmp_path):
    write(file := tmp_path / "a.txt", "ours")
    with pytest.raises(NotOurs), owned_file(file) as partial:
        file.write_text("corrected")
        partial.write_text("new")
    assert file.read_text() == "corrected"


def test_records_survive_a_copy_and_a_kill_before_the_rename(tmp_path):
    write(file := tmp_path / "out" / "a.txt", "old", made_from=1)
    write(file, "new", made_from=2)
    file.write_text("old")  # the record is written, and the file is not
    shutil.copytree(file.parent, tmp_path / "copy", copy_function=shutil.copyfile)
    assert is_current(tmp_path / "copy" / "a.txt", 1) and not is_current(tmp_path / "copy" / "a.txt", 2)


def test_a_folder_is_the_users_once_they_add_a_file(tmp_path):
    for text in ("first", "second"):
        with owned_folder(folder := tmp_path / "out") as partial:
            (partial / "a").write_text(text)
    (folder / "notes").write_text("mine")
    with pytest.raises(NotOurs), owned_folder(folder):
        pass
    assert sorted(path.read_text() for path in folder.iterdir()) == ["mine", "second"]
