import io
import shutil
from pathlib import Path

import pytest
import yaml
from tiny import QUICK, TINY, config_of

from espnet_avsr.io.tables import read_table, write_table


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != ".lock"}


def stored_files(work, prefix):
    tables = [read_table(file) for file in work.glob("dump/raw/org/*/*.scp")]
    return {Path(file) for table in tables for key, file in table.items() if prefix in key}


def first_of(work, subset):
    return min(read_table(work / "data" / subset / "utt2spk").items())


@pytest.fixture
def used(corpus, cli, towers, tmp_path, monkeypatch):
    """A folder with a corpus and its work folder, which has seen two crop sizes, speeds, a cache and a hand edit."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"voice0{number};30\r\n" for number in range(1, 6))
    (corpus / "speakers.csv").write_bytes(f"\ufeffPeople\r\nspeaker;age\r\n{rows}".encode())
    for speaker in corpus.glob("voice*"):
        (speaker / "photo.jpg").write_bytes(b"a photo")
        (speaker / "004.txt").unlink()
    cli("run", "--corpus", corpus, "--stop-stage", 3, "--roi_size", 64, "--nj", 1)
    old_crops = {speaker.name: stored_files(tmp_path, speaker.name) for speaker in corpus.glob("voice*")}
    (tmp_path / "data/train/notes").write_text("mine")
    (corpus / "voice01/001.txt").touch()
    Path("vit.yaml").write_text(yaml.safe_dump(config_of("train_video_only", towers, num_workers=0)))
    cli(
        "run",
        "--asr_config",
        "vit.yaml",
        "--asr_args",
        f"{QUICK} 1",
        "--speed_perturb_factors",
        "1.0 1.1",
        "--sync",
        "--nj",
        1,
    )
    return tmp_path, old_crops


@pytest.mark.parametrize("subset", ["train", "test"])
def test_a_speaker_goes_from_everywhere_and_nothing_else_is_touched(subset, used, corpus, cli, tiny_corpus):
    work, old_crops = used
    _, speaker = first_of(work, subset)
    theirs, before = stored_files(work, speaker) | old_crops[speaker], contents(work)
    printed = cli("corpus", "erase", "--speaker", speaker, "--yes").out
    after = contents(work)
    for trace in (speaker, *(file.stem for file in theirs)):
        assert [file for file, data in after.items() if trace in str(file) or trace.encode() in data] == []
    assert not (work / "dump/raw/org" / {"train": "train_sp"}.get(subset, subset) / "contact_sheet.jpg").exists()
    assert ("Trained on this data" in printed) == (subset == "train")
    for file in (file for file, data in before.items() if after.get(file) != data):
        derived = file.name in ("contact_sheet.jpg", ".made_from") or "asr_stats" in str(file) or "score_" in str(file)
        own = speaker in str(file) or any(stored.name[:10] in file.name for stored in theirs)
        assert derived or own or speaker.encode() in before[file], file
        if file in after and not derived:
            assert after[file].splitlines() == [
                line for line in before[file].splitlines() if speaker.encode() not in line
            ]
    shutil.copytree(tiny_corpus / speaker, corpus / speaker)  # as from a backup
    assert "ignoring 4 erased utterances" in cli("run", *TINY).out
    assert not any(
        speaker.encode() in data for folder in ("data", "dump", "exp") for data in contents(work / folder).values()
    )


def test_one_utterance_goes_only_after_a_yes(used, corpus, cli, monkeypatch):
    work, _ = used
    key, speaker = first_of(work, "train")
    theirs, before = stored_files(work, key), contents(work)
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    assert f"remove corpus/{speaker}/001.mp4" in cli("corpus", "erase", "--utterance", key, status=1).out
    assert contents(work) == before
    cli("corpus", "erase", "--utterance", key)
    for trace in (key, *(file.name[:10] for file in theirs)):
        assert [file for file, data in contents(work).items() if trace in str(file) or trace.encode() in data] == []
    assert read_table(work / "data/train/spk2utt")[speaker] == f"{speaker}-002 {speaker}-003"
    assert len(list((corpus / speaker).glob("*.mp4"))) == 3
    assert all(file.exists() for file in stored_files(work, speaker))
    assert "did you mean" in cli.refused("corpus", "erase", "--utterance", key)


def test_own_data_dirs_lose_only_recordings_that_nobody_else_is_in(tiny_corpus, cli, tmp_path):
    for name in ("alone", "both"):
        shutil.copy(tiny_corpus / "voice01/001.mp4", tmp_path / f"{name}.mp4")
    media = {"alone": "alone.mp4", "both": "both.mp4"}
    tables = {"wav.scp": media, "video.scp": media, "segments": {"a1": "alone 0 1", "a2": "both 0 1", "b1": "both 1 2"}}
    tables |= {"text": {"a1": "бір", "a2": "екі", "b1": "үш"}, "utt2spk": {"a1": "a", "a2": "a", "b1": "b"}}
    for name, table in tables.items():
        write_table(tmp_path / "data/train" / name, table)
    shutil.copy(tmp_path / "both.mp4", tmp_path / "elsewhere.mp4")
    for name, (key, speaker) in {"dev": ("a3", "a"), "test": ("b2", "b")}.items():
        write_table(tmp_path / "data" / name / "wav.scp", {key: "elsewhere.mp4"})
        write_table(tmp_path / "data" / name / "utt2spk", {key: speaker})
    printed = cli("corpus", "erase", "--workdir", tmp_path, "--speaker", "a", "--yes").out
    assert "cut their part out yourself: both.mp4" in printed
    assert sorted(file.name for file in tmp_path.glob("*.mp4")) == ["both.mp4", "elsewhere.mp4"]
    assert [list(read_table(tmp_path / "data/train" / name)) for name in tables] == [["both"]] * 2 + [["b1"]] * 3


def test_a_folder_that_holds_other_speakers_stays(corpus, cli, tmp_path):
    shutil.move(corpus / "voice01", corpus / "train")
    shutil.move(corpus / "voice02", corpus / "train" / "voice02")
    cli("corpus", "erase", "--workdir", tmp_path, "--corpus", corpus, "--speaker", "train", "--yes")
    assert [path.name for path in (corpus / "train").iterdir()] == ["voice02"]
