import shutil
import unicodedata

import pytest
import soundfile

from espnet_avsr.corpus.data_dir import read_data_dir, write_data_dir
from espnet_avsr.corpus.layouts import list_corpus
from espnet_avsr.corpus.published.grid import grid
from espnet_avsr.corpus.reader import read_corpus
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import Source, Span


@pytest.fixture
def put(tiny_corpus, tmp_path):
    def put(*names, text="Сәлем, әлем!"):
        for name in names:
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if name.lower().endswith(".txt"):
                path.write_text(text, "utf-8")
            elif name.endswith(".wav"):
                soundfile.write(path, [0.1] * 8000, 16_000)
            else:
                shutil.copy(tiny_corpus / "voice01" / "001.mp4", path)

    return put


def read(folder):
    utterances, left_out = read_corpus(list_corpus(folder)[1], "kk", "speakers", 1)
    return {u.id: u for u in utterances}, left_out


def test_files_as_people_keep_them(put, tmp_path):
    put("Айгүл Б/бір күн.MP4", "Айгүл Б/._бір күн.MP4", "Айгүл Б/.DS_Store", "README.txt", "__MACOSX/a/1.mp4")
    put(unicodedata.normalize("NFD", "Айгүл Б/бір күн.TXT"), text="\ufeffСәлем,\r\n\r\n2 әлем!\r\n")
    put(
        "b/1.avi",
        "b/1.wav",
        "b/1.txt",
        "c/1.mp4",
        "c/1.txt",
        "c/1.jpg",
        "c/2.rare",
        "c/2.txt",
        "c/day.2/1.mp4",
        "c/day.2/1.txt",
    )
    (tmp_path / "c" / "loop").symlink_to(tmp_path)
    utterances, left_out = read(tmp_path)
    assert (sorted(utterances), left_out) == (["b-1", "c-1", "c-2", "c-day.2-1", "Айгүл_Б-бір_күн"], {})
    assert utterances["Айгүл_Б-бір_күн"].text == "сәлем екі әлем"
    assert utterances["b-1"].source == Source(f"{tmp_path}/b/1.wav", f"{tmp_path}/b/1.avi")
    assert utterances["c-1"].source == Source(f"{tmp_path}/c/1.mp4", f"{tmp_path}/c/1.mp4")


def test_each_bad_utterance_is_left_out_with_its_reason(put, tmp_path):
    put("a/good.mp4", "a/good.txt", "a/mute.mp4", "a/orphan.txt", "a/empty.mp4", "a/broken.txt", "a/cp.mp4")
    put("a/twin.mp4", "a/twin.avi", "a/twin.txt")
    put("a/empty.txt", text="…\n")
    (tmp_path / "a/broken.mp4").write_bytes(b"not a video")
    (tmp_path / "a/cp.txt").write_bytes("бар".encode("cp1251"))
    utterances, left_out = read(tmp_path)
    assert list(utterances) == ["a-good"]
    reasons = {
        "mute": "no transcript",
        "orphan": "no video",
        "empty": "no words",
        "broken": "cannot be decoded",
        "cp": "not UTF-8",
        "twin": "share a name",
    }
    assert len(left_out) == len(reasons)
    for name, reason in reasons.items():
        assert reason in str(left_out[f"a-{name}"])
        assert f"a/{name}." in str(left_out[f"a-{name}"])


def test_names_that_would_share_an_id_are_refused(put, tmp_path):
    put("a/b c.mp4", "a/b_c.mp4")
    with pytest.raises(UserError, match="both get the id a-b_c"):
        read(tmp_path)


def test_folders_that_are_already_split(put, tmp_path):
    put("Train/a/1.mp4", "Valid/a/1.mp4", "test/b/1.mp4")
    found = {entry.id: (entry.speaker, entry.subset) for entry in list_corpus(tmp_path)[1]}
    assert found == {"a-train-1": ("a", "train"), "a-dev-1": ("a", "dev"), "b-1": ("b", "test")}


def test_grid_as_it_is_distributed(data):
    entries = sorted(grid(data / "grid"), key=lambda entry: entry.id)
    utterances, left_out = read_corpus(entries[:60], "en", "grid", 1)
    assert (len(entries), left_out) == (891, {})
    assert (utterances[0].id, utterances[0].text) == ("s1-bbaf2n", "bin blue at f two now")
    assert {len(u.text.split()) for u in utterances} == {6}


def write_tables(folder, **changes):
    tables = {
        "text": "u2 екі\r\n\r\nu1\tбір",
        "utt2spk": "u1 s\nu2 s",
        "wav.scp": "r my files/r.wav",
        "video.scp": "r /r.mp4",
        "segments": "u1 r 0 1.5\nu2 r 1.5 -1",
    }
    for name, text in (tables | changes).items():
        (folder / name).write_text(text, "utf-8-sig")


def test_a_users_data_dir_reads_and_writes_back(tmp_path):
    write_tables(tmp_path)
    first, second = read_data_dir(tmp_path, tmp_path)
    assert (first.text, first.source) == ("бір", Source(f"{tmp_path}/my files/r.wav", "/r.mp4", Span(0, 1.5)))
    assert second.source.span == Span(1.5, None)
    write_data_dir(tmp_path / "copy", [first, second])
    assert read_data_dir(tmp_path / "copy", tmp_path) == [first, second]


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("text", "u1 бір", "text has no entry for u2"),
        ("utt2spk", "u1 s\nu2", "utt2spk has no entry for u2"),
        ("segments", "u1 r 0 1\nu2 r 2 1", "u2 has 'r 2 1'"),
        ("segments", "u1 r 0 1\nu2 q 1 2", "recording q"),
    ],
)
def test_a_data_dir_that_disagrees_with_itself_is_refused(table, text, message, tmp_path):
    write_tables(tmp_path, **{table: text})
    with pytest.raises(UserError, match=message):
        read_data_dir(tmp_path, tmp_path)
