"""Stage 1 never puts held-out data in train, however the corpus is laid out or changed."""

import shutil
from pathlib import Path

import pytest
from small_corpora import ids_of, move, put_sound, put_speakers, sets_of

from espnet_avsr.corpus.machine_made import mark_machine_made
from espnet_avsr.io.tables import read_table, write_table

TEN = [f"s{number}" for number in range(10)]


@pytest.mark.parametrize(
    ("folder", "data_dir"),
    [
        ("test2", "test2"),
        ("test_noisy", "test_noisy"),
        ("Test-clean", "test-clean"),
        ("TestOther", "test_other"),
        ("noisy test", "noisy_test"),
        ("eval92", "eval92"),
        ("dev-other", "dev-other"),
        ("Test set", "test"),
        ("тест", "test"),
    ],
)
def test_a_variant_of_a_held_out_folder_is_a_set_of_its_own(folder, data_dir, stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "c", "train/a", "train/b", "dev/c", "test/d", f"{folder}/e"))
    sets = sets_of(tmp_path)
    assert (sets["train"], sets["dev"]) == ({"a", "b"}, {"c"})
    assert "e" in sets[data_dir]


@pytest.mark.parametrize(
    ("folders", "test"),
    [
        (["a", "b", "c", "test/x"], "x"),
        (["a", "b", "c", "test"], "test"),
        (["unpacked/train/a", "unpacked/train/b", "unpacked/test/x"], "x"),
        (["train-clean-100/a", "train-other/b", "dev-clean/c", "test-clean/x"], "x"),
        (["a/train", "b/train", "c/train", "c/test"], "c"),
    ],
)
def test_a_test_folder_is_held_out_wherever_it_lies(folders, test, stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "c", *folders))
    held_out = {str(file) for file in (tmp_path / "c" / folders[-1]).glob("*.wav")}
    assert (sets_of(tmp_path, "wav.scp")["test"], sets_of(tmp_path)["test"]) == (held_out, {test})
    assert not held_out & sets_of(tmp_path, "wav.scp")["train"]


@pytest.mark.parametrize("names", [["Val", "Dev Patel", "Aigul"], ["test01", "test02", "test03"]])
def test_people_whose_names_look_like_sets_are_speakers(names, stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "c", *names))
    assert sorted(speaker for each in sets_of(tmp_path).values() for speaker in each) == sorted(
        name.replace(" ", "_") for name in names
    )


def test_a_noisy_copy_of_the_test_set_leaves_its_ids_alone(stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "c", "train/a", "dev/b", "test/x", "test_noisy/x", clips=1))
    assert (ids_of(tmp_path)["test"], ids_of(tmp_path)["test_noisy"]) == ({"x-1"}, {"x-test_noisy-1"})


def test_a_corpus_that_is_only_a_test_set_gives_no_training_data(stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "earlier", *TEN))
    stage_1(put_speakers(tmp_path / "c", "test/a", "test/b", "test/c"))
    assert sets_of(tmp_path) == {"test": {"a", "b", "c"}}


def test_a_test_set_that_is_drawn_again_is_recorded(stage_1, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "c", *TEN))
    shutil.rmtree(corpus / min(sets_of(tmp_path)["test"]))
    assert "drawn again" in stage_1(corpus)
    test = ids_of(tmp_path)["test"]
    (split,) = tmp_path.glob("data/splits/*.txt")
    assert {read_table(split)[key] for key in test} == {"test"}
    stage_1(put_speakers(corpus, *(f"new{number}" for number in range(10))))
    assert ids_of(tmp_path)["test"] == test


@pytest.fixture
def grown(stage_1, tmp_path):
    """A corpus that has doubled since its split was drawn, so that a new draw would differ."""
    stage_1(corpus := put_speakers(tmp_path / "c", *TEN))
    stage_1(put_speakers(corpus, *(f"new{number}" for number in range(10))))
    return corpus


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_renamed_or_copied_corpus_keeps_its_split(how, grown, stage_1, tmp_path):
    before = ids_of(tmp_path)
    how(grown, tmp_path / "renamed")
    assert "keeps that split" in stage_1(tmp_path / "renamed")
    assert ids_of(tmp_path) == before
    assert len(list(tmp_path.glob("data/splits/*.txt"))) == 1 + grown.exists()


def test_a_renamed_corpus_keeps_its_options(stage_1, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "c", *TEN, text="2"), "--split", "utterance", "--lang", "ru")
    before = ids_of(tmp_path)
    stage_1(corpus.rename(tmp_path / "renamed"))
    assert (ids_of(tmp_path), sets_of(tmp_path, "text")["test"]) == (before, {"два"})


def test_another_corpus_with_the_same_names_has_its_own_split(grown, stage_1, tmp_path):
    stage_1(put_speakers(tmp_path / "other", *(folder.name for folder in grown.iterdir())))
    assert len(sets_of(tmp_path)["test"]) == 2


def test_a_renamed_speaker_stays_held_out(grown, stage_1, tmp_path):
    (speaker,) = sets_of(tmp_path)["test"]
    move(grown / speaker, grown / "Aigul")
    stage_1(grown)
    assert sets_of(tmp_path)["test"] == {"Aigul"}
    assert speaker not in next(tmp_path.glob("data/splits/*.txt")).read_text()


def test_moving_a_speaker_to_test_counts(stage_1, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "c", *TEN))
    before = sets_of(tmp_path)
    moved, *others = sorted(before["train"])
    move(corpus / moved / "1.wav", corpus / "test" / moved / "1.wav")
    move(corpus / moved / "1.txt", corpus / "test" / moved / "1.txt")
    stage_1(corpus)
    assert sets_of(tmp_path) == {"train": set(others), "dev": before["dev"], "test": {moved, *before["test"]}}
    assert list(read_table(tmp_path / "data/left_out.txt")) == [f"{moved}-2"]


def test_a_corpus_that_gets_its_own_split_follows_it(stage_1, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "c", *(f"train/{name}" for name in TEN)))
    before = sets_of(tmp_path)
    (moved,) = before["dev"]
    move(corpus / "train" / moved, corpus / "test" / moved)
    stage_1(corpus)
    assert sets_of(tmp_path)["test"] == {moved}


def test_editing_the_split_cannot_put_a_test_folder_in_train(stage_1, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "c", "train/a", "train/b", "dev/c", "test/d"))
    write_table(next(tmp_path.glob("data/splits/*.txt")), {"d-1": "train", "d-2": "none", "a-1": "test"})
    stage_1(corpus)
    assert ids_of(tmp_path)["test"] == {"d-1", "a-1"}


@pytest.mark.parametrize("options", [["--corpus", "data"], ["--corpus", "data/train"], ["--corpus", "."], []])
def test_a_corpus_that_lies_where_the_data_dirs_go_is_not_moved(options, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put_speakers(tmp_path / "data", "train/a", "train/b", "train/c", "dev/d", "test/e")
    before = sorted(tmp_path.rglob("*.*"))
    assert "another --workdir" in cli.refused("data", "--nj", 1, *options)
    assert sorted(tmp_path.rglob("*.*")) == before


def mark(corpus, pattern):
    for transcript in corpus.glob(pattern):
        mark_machine_made(transcript, transcript.read_text("utf-8"))


@pytest.mark.parametrize("by", ["speaker", "utterance"])
def test_machine_made_transcripts_only_go_to_train(by, stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", *TEN)
    mark(corpus, "*/*.txt")
    assert "cannot use machine-made" in cli.refused("data", "--corpus", corpus, "--split", by, "--nj", 1)
    (corpus / "s1/1.txt").write_text("бір сөзім", "utf-8")
    (corpus / "s2/1.machine").unlink()
    (corpus / "s3/1.txt").write_text("\ufeffБір сөз.\r\n", "utf-8")  # saved again, with the same words
    stage_1(corpus, "--split", by)
    ids = ids_of(tmp_path)
    assert ids["dev"] | ids["test"] == {"s1-1", "s2-1"}
    assert len(ids["train"]) == {"speaker": 16, "utterance": 18}[by]


def test_a_machine_made_transcript_joins_the_test_folder_once_it_is_corrected(stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", "train/a", "dev/b", "test/x")
    mark(corpus, "*/*/1.txt")
    cli("corpus", "anonymize", corpus, "--out", "copy", "--key", "key.json", "--nj", 1)
    stage_1("copy")
    assert {name: len(ids) for name, ids in ids_of(tmp_path).items()} == {"train": 2, "dev": 1, "test": 1}
    assert "machine-made" in stage_1(corpus)
    assert ids_of(tmp_path)["test"] == {"x-2"}
    (corpus / "test/x/1.txt").write_text("екі сөз", "utf-8")
    stage_1(corpus)
    assert ids_of(tmp_path)["test"] == {"x-1", "x-2"}


def test_a_split_of_release_0_2_is_kept_when_its_corpus_is_renamed(grown, stage_1, tmp_path):
    before = ids_of(tmp_path)
    shutil.rmtree(tmp_path / "data/.corpora")  # all that later releases add
    assert "up to date" in stage_1(grown)
    put_sound(grown / "extra/1.wav")
    stage_1(grown.rename(Path("renamed")))
    assert ids_of(tmp_path) == before
