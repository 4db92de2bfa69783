"""`corpus erase` removes all of one person of one corpus, and nothing of anybody else."""

import shutil

import pytest
from small_corpora import ids_of, put_sound, put_speakers, sets_of

from espnet_avsr.search import lexicon
from espnet_avsr.search.options import WordLm

SPEAKERS = ["01", "02", "03", "04", "05"]


def contents(*folders):
    return {file: file.read_bytes() for folder in folders for file in folder.rglob("[!.]*") if file.is_file()}


def all_speakers(work):
    return set().union(*sets_of(work).values())


@pytest.mark.parametrize("was_read", [False, True])
def test_erasing_from_another_corpus_leaves_the_remembered_one(was_read, stage_1, cli, tmp_path):
    first, second = (put_speakers(tmp_path / name, *SPEAKERS) for name in "AB")
    for corpus in [second, first] if was_read else [first]:
        cli("run", "--corpus", corpus, "--stop-stage", 3, "--nj", 1)
    kept = contents(first, tmp_path / "data/train", tmp_path / "data/test", tmp_path / "dump/raw")
    clips = set(tmp_path.glob("dump/clips/*/*"))
    cli("corpus", "erase", "--corpus", second, "--speaker", "01", "--yes")
    assert not (second / "01").exists()
    assert {file: file.read_bytes() for file in kept} == kept
    assert len(clips - set(tmp_path.glob("dump/clips/*/*"))) == 2 * was_read
    assert "erased" not in stage_1(first)
    assert "01" in all_speakers(tmp_path)


def test_an_erased_id_holds_for_its_own_corpus_wherever_that_moves(stage_1, cli, tmp_path):
    first, second = (put_speakers(tmp_path / name, *SPEAKERS) for name in "AB")
    shutil.copytree(first, tmp_path / "backup")
    stage_1(first)
    cli("corpus", "erase", "--speaker", "01", "--yes")
    stage_1(second)
    assert all_speakers(tmp_path) == set(SPEAKERS)
    assert "ignoring 2 erased utterances" in stage_1(tmp_path / "backup")
    assert all_speakers(tmp_path) == set(SPEAKERS) - {"01"}


def test_erasing_from_a_corpus_that_has_moved_cleans_the_work_folder(stage_1, cli, tmp_path):
    stage_1(corpus := put_speakers(tmp_path / "A", *SPEAKERS))
    cli("corpus", "erase", "--corpus", corpus.rename(tmp_path / "moved"), "--speaker", "01", "--yes")
    assert all_speakers(tmp_path) == set(SPEAKERS) - {"01"}


@pytest.mark.parametrize(("erased", "kept"), [("x y", "x_y"), ("x_y", "x y"), ("N (1)", "N [1]")])
def test_speakers_whose_names_give_one_id_stay_two_people(erased, kept, stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", erased, "a", "b", "c")
    put_sound(corpus / kept / "own.wav")
    (corpus / kept / "own.txt").write_text("сөз", "utf-8")
    (corpus / "speakers.csv").write_text(f"speaker,age\n{erased},20\n{kept},30\n")
    stage_1(corpus)
    assert len(all_speakers(tmp_path)) == 5
    (key,) = (key for ids in ids_of(tmp_path).values() for key in ids if key.endswith("-own"))
    cli("corpus", "erase", "--speaker", erased, "--yes")
    assert "neither the corpus" in cli.refused("corpus", "erase", "--speaker", erased, "--yes")
    assert [(corpus / erased).exists(), (corpus / kept / "own.wav").exists()] == [False, True]
    assert (corpus / "speakers.csv").read_text() == f"speaker,age\n{kept},30\n"
    stage_1(corpus)
    assert key in set().union(*ids_of(tmp_path).values())


@pytest.mark.parametrize(
    ("folders", "rows", "left"),
    [
        (["007", "7"], ["007", "7"], ["7"]),
        (["007", "7"], ["7"], ["7"]),
        (["007"], ["007", "7"], ["7"]),
        (["007"], ["7"], []),  # as a spreadsheet saves it
        (["Aigul", "aigul"], ["aigul", "Aigul"], ["aigul"]),
    ],
)
def test_only_their_own_row_goes(folders, rows, left, stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", *folders)
    (corpus / "speakers.csv").write_text("speaker,age\n" + "".join(f"{row},20\n" for row in rows))
    cli("corpus", "erase", "--corpus", corpus, "--speaker", folders[0], "--yes")
    assert (corpus / "speakers.csv").read_text().split()[1:] == [f"{row},20" for row in left]


def test_the_files_beside_a_clip_go_with_it(stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", "a", clips=1)
    others = {"1.2.wav", "1.2.txt", "1.2.srt", "10.srt", "notes.docx"}
    for name in [
        "1.srt",
        "1.kk.vtt",
        "1.TextGrid",
        "1.txt.bak",
        "1.txt~",
        "._1.wav",
        ".1.txt.swp",
        "1.machine",
        *others,
    ]:
        (corpus / "a" / name).write_text("Айгүл", "utf-8")
    cli("corpus", "erase", "--corpus", corpus, "--utterance", "a-1", "--yes")
    assert {file.name for file in (corpus / "a").iterdir()} == others


def test_their_rows_go_from_a_table_of_transcripts(stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", "a", "b", clips=1, text=None)
    (corpus / "texts.csv").write_bytes('\ufefffile;text\r\na/1.wav;"Мен\r\nАйгүл"\r\nb/1.wav;сөз\r\n'.encode())
    cli("corpus", "erase", "--corpus", corpus, "--speaker", "a", "--yes")
    assert (corpus / "texts.csv").read_bytes() == "\ufefffile;text\r\nb/1.wav;сөз\r\n".encode()


def test_a_name_goes_from_the_subword_tokens_and_the_ngram(stage_1, cli, tmp_path, monkeypatch):
    corpus = put_speakers(tmp_path / "c", "train/a", "dev/c", "test/d")
    put_speakers(corpus, "train/b", text="гүлжан гүлжан")
    cli("run", "--corpus", corpus, "--stop-stage", 9, "--token_type", "bpe", "--nbpe", 28, "--use_ngram", "--nj", 1)
    assert "гүлжан" in next(tmp_path.glob("data/token_list/*/tokens.txt")).read_text("utf-8")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(lexicon, "_MIN_CACHED_BYTES", 0)
    lexicon.Lexicon(WordLm.in_folder(tmp_path / "exp/ngram"), lexicon.Speller([*"гүлжан", "<space>"], None), ())
    assert "гүлжан" in next(tmp_path.glob("cache/*/*/*/words.txt")).read_text("utf-8")
    cli("corpus", "erase", "--speaker", "b", "--yes")
    assert [file for file, data in contents(tmp_path).items() if "гүлжан".encode() in data] == []


def test_anonymize_copies_no_free_text(stage_1, cli, tmp_path):
    corpus = put_speakers(tmp_path / "c", "train/a", "train/b", "test_secret/c", clips=1)
    rows = "speaker,gender,topic\na,f,Secret's school\nb,ask Secret,secret's school\nc,m,\n"
    (corpus / "speakers.csv").write_text(rows)
    cli("corpus", "anonymize", corpus, "--out", "copy", "--key", "key.json", "--nj", 1)
    copied = (tmp_path / "copy/speakers.csv").read_text("utf-8-sig")
    assert "secret" not in copied.lower()
    assert len({row.split(",")[-1] for row in copied.split()[1:]}) == 2  # one topic, and unknown
    assert sorted(path.name for path in (tmp_path / "copy").iterdir()) == ["speakers.csv", "test2", "train"]


def test_stats_keeps_a_picture_that_it_did_not_draw(stage_1, cli, tmp_path):
    (tmp_path / "durations.png").write_text("mine")
    printed = cli("corpus", "stats", put_speakers(tmp_path / "c", *SPEAKERS), "--out", ".", "--nj", 1)
    assert "durations.png was made or changed by someone else" in printed.err
    assert (tmp_path / "durations.png").read_text() == "mine"
