"""The published corpora in their own layouts, as their public loaders read or write them."""

import json
import shutil
import tarfile
from itertools import pairwise

import pytest
from small_corpora import ids_of, put_sound, sets_of

from espnet_avsr.corpus.published.grid import aligned_words, sentence_of
from espnet_avsr.io.tables import read_table


def remembered(work):
    return json.loads((work / "data/.corpus.json").read_text())


def test_a_grid_name_spells_the_words_of_its_alignment(data):
    alignments = sorted(data.glob("grid/alignments/s1/*.align"))
    assert len(alignments) == 891
    assert [sentence_of(file.stem) for file in alignments] == [aligned_words(file.read_text()) for file in alignments]


def test_grid_with_alignments_under_other_speakers_numbers(data, stage_1, tmp_path):
    videos = sorted(data.glob("grid/s1/*.mp4"))[:8]
    for number, video in enumerate(videos):
        speaker, filed_under = [("s1", "s1"), ("s5", "s6"), ("s6", "s5"), ("s10", "s13")][number % 4]
        alignment = data / f"grid/alignments/s1/{video.stem}.align"
        for file, folder in ((video, speaker), (alignment, f"alignments/{filed_under}")):
            (tmp_path / "grid" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / "grid" / folder)
    assert "left out" not in stage_1("grid", "--lang", "en")
    assert set().union(*sets_of(tmp_path).values()) == {"s1", "s5", "s6", "s10"}
    expected = {aligned_words((data / f"grid/alignments/s1/{video.stem}.align").read_text()) for video in videos}
    assert set().union(*sets_of(tmp_path, "text").values()) == expected


def test_fleurs_that_is_still_packed(stage_1, cli, tmp_path):
    (audio := tmp_path / "kk_kz/audio").mkdir(parents=True)
    for subset in ("train", "dev", "test"):
        with tarfile.open(audio / f"{subset}.tar.gz", "w:gz") as archive:
            for number in (1, 2):
                put_sound(tmp_path / "sound.wav", seed=(subset, number))
                archive.add(tmp_path / "sound.wav", f"{subset}/{number}.wav" if number == 1 else "../../2.wav")
        rows = [f"7\t{number}.wav\tСөз {number}\tсөз\t| с\t8000\tMALE\n" for number in (1, 2)]
        (audio.parent / f"{subset}.tsv").write_text("".join(rows), "utf-8")
    before = sorted(audio.parent.rglob("*"))
    assert cli("corpus", "check", "kk_kz", "--nj", 1).out == "6 utterances, 0 problems\n"
    stage_1("kk_kz")
    assert sets_of(tmp_path, "text") == {name: {"сөз бір", "сөз екі"} for name in ("train", "dev", "test")}
    assert "up to date" in stage_1("kk_kz")
    assert sorted(audio.parent.rglob("*")) == before
    assert "dev.tar.gz" in cli("corpus", "erase", "--utterance", "kk_kz_dev_male-1", "--yes").out
    stage_1("kk_kz")
    assert len(list(tmp_path.glob("data/local/unpacked/*/*.wav"))) == 5
    (audio / "test.tar.gz").write_bytes((audio / "test.tar.gz").read_bytes()[:3000])
    assert "test.tar.gz is damaged or cut off" in cli.refused("data", "--nj", 1)


WORDS = [
    (f"W{chr(65 + n // 26)}{chr(65 + n % 26)}", 0.5 * n + (n >= 20), 0.5 * n + 0.45 + (n >= 20)) for n in range(68)
]


def put_lrs(path, words=None):
    put_sound(path.with_suffix(".wav"), seconds=36 if words else 0.5)
    if words:
        rows = "".join(f"{word} {start:.2f} {end:.2f} 9.1\n" for word, start, end in words)
        text = f"Text:  {' '.join(word for word, _, _ in words)}\nConf:  3\n\nWORD START END ASDSCORE\n{rows}"
    else:
        text = "Text:  IT'S 2 {LG} WORDS\nConf:  4\n"
    path.with_suffix(".txt").write_text(text)


def test_lrs3(stage_1, cli, tmp_path):
    for clip in ("trainval/talkA/50001", "trainval/talkB/50001", "test/talkC/00001", "pretrain/talkA/00002"):
        put_lrs(tmp_path / "lrs3" / clip)
    put_lrs(tmp_path / "lrs3/pretrain/talkA/00001", WORDS)
    stage_1("lrs3")
    assert sets_of(tmp_path) == {"train": {"talkA"}, "dev": {"talkB"}, "test": {"talkC"}}
    assert (sets_of(tmp_path, "text")["test"], remembered(tmp_path)["lang"]) == ({"it's two words"}, "en")
    text, segments = (read_table(tmp_path / "data/train" / name) for name in ("text", "segments"))
    spans = {key: [*map(float, segments[key].split()[1:])] for key in text if "pretrain-00001" in key}
    assert " ".join(text[key] for key in spans).upper().split() == [word for word, _, _ in WORDS]
    assert len(text[min(spans)].split()) == 20  # cut at the long pause
    assert all(first[1] <= second[0] for first, second in pairwise(spans.values()))
    for key, (start, end) in spans.items():
        assert end - start <= 16
        assert text[key].upper().split() == [word for word, first, last in WORDS if start <= first and last <= end]
    assert "pretrain/talkA/00001.wav" in cli("corpus", "erase", "--utterance", min(spans), "--yes").out
    stage_1("lrs3")
    assert ids_of(tmp_path)["train"] == text.keys() - {min(spans)}


def test_speakers_folders_can_have_transcripts_in_the_format_of_lrs(stage_1, tmp_path):
    for folder in ("a", "b", "test/c"):
        put_lrs(tmp_path / "own" / folder / "50001")
    stage_1("own", "--lang", "en")
    assert sets_of(tmp_path, "text")["train"] == {"it's two words"}


def test_lrs2(stage_1, cli, tmp_path):
    for clip in ("main/11/00001", "main/22/00001", "main/33/00001", "main/33/00002", "pretrain/11/00001"):
        put_lrs(tmp_path / "lrs2/mvlrs_v1" / clip)
    assert "put train.txt, val.txt and test.txt in" in cli.refused("data", "--corpus", "lrs2")
    for name, line in {"train": "11/00001", "val": "22/00001", "test": "33/00001 NF", "pretrain": "11/00001"}.items():
        (tmp_path / f"lrs2/{name}.txt").write_text(f"{line}\n")
    assert "not using 1 clip" in stage_1("lrs2")
    assert ids_of(tmp_path) == {
        "train": {"11-main-00001", "11-pretrain-00001"},
        "dev": {"22-main-00001"},
        "test": {"33-main-00001"},
    }


@pytest.mark.parametrize("ending", ["", "_avsr"])
def test_muavic_after_it_was_copied_to_another_computer(ending, stage_1, cli, tiny_corpus, tmp_path):
    folder = tmp_path / "muavic/ru"
    for subset in ("train", "valid", "test"):
        rows = ["/"]
        for number in range(2):
            name = f"{subset}/{subset}Talk/{subset}Talk_000{number}"
            put_sound(folder / f"audio/{name}.wav")
            rows.append(f"{name}\t/old/muavic/ru/video/{name}.mp4\t/old/muavic/ru/audio/{name}.wav\t12\t8000")
        (folder / f"video/{name}").parent.mkdir(parents=True)
        shutil.copy(tiny_corpus / "voice01/001.mp4", folder / f"video/{name}.mp4")
        (folder / f"{subset}{ending}.tsv").write_text("\n".join(rows) + "\n")
        (folder / f"{subset}{ending}.ru").write_text("Первый.\nУже 2!\n", "utf-8")
        (folder / f"{subset}{ending}.en").write_text("The first.\nTwo by now!\n", "utf-8")
    stage_1("muavic")
    expected = {"validTalk-validTalk_0000": "первый", "validTalk-validTalk_0001": "уже два"}
    assert read_table(tmp_path / "data/dev/text") == expected
    assert list(read_table(tmp_path / "data/dev/video.scp")) == ["validTalk-validTalk_0001"]
    cli("corpus", "erase", "--utterance", "validTalk-validTalk_0000", "--yes")
    stage_1("muavic")
    assert sets_of(tmp_path, "text")["dev"] == {"уже два"}
    (folder / f"test{ending}.ru").write_text("Первый.\n", "utf-8")
    assert "must agree line by line" in cli.refused("data")


def test_common_voice(stage_1, cli, tmp_path):
    folder = tmp_path / "cv-corpus-17.0-2024-03-15/kk"
    header = "client_id\tpath\tsentence_id\tsentence\tup_votes\tdown_votes\tage\tgender\tlocale\tsegment\n"
    rows = [f'{speaker}\t{n}.mp3\tff\t"Сөз {n}\t2\t0\t\t\tkk\t\n' for n, speaker in enumerate("abcda")]
    for number in range(5):
        put_sound(folder / f"clips/{number}.mp3")
    tables = {"train": rows[:1], "dev": rows[1:2], "test": rows[2:3], "validated": rows[:4], "invalidated": rows[4:]}
    for name, own in tables.items():
        (folder / f"{name}.tsv").write_text(header + "".join(own), "utf-8")
    assert "not using 2 clips" in stage_1(folder.parent)
    assert sets_of(tmp_path) == {"train": {"a"}, "dev": {"b"}, "test": {"c"}}
    assert sets_of(tmp_path, "text")["test"] == {"сөз екі"}
    cli("corpus", "erase", "--speaker", "a", "--yes")
    assert sorted(file.name for file in folder.glob("clips/*")) == ["1.mp3", "2.mp3", "3.mp3"]
    assert (folder / "validated.tsv").read_text("utf-8") == header + "".join(rows[1:4])
    shutil.copytree(folder, folder.with_name("tr"))
    assert "several languages" in cli.refused("data")
    for table in folder.with_name("tr").glob("*.tsv"):
        table.write_text(table.read_text("utf-8").replace("\tkk\t", "\ttr\t"), "utf-8")
    assert "give --lang" in cli.refused("data", "--corpus", folder.with_name("tr"))
