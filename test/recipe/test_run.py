import json
import shutil
import subprocess
import sys

import av
import pytest
import soundfile
from filelock import FileLock
from small_corpora import put_sound
from tiny import QUICK, ROOT, SMALL, TINY

from espnet_avsr.io.tables import read_table, write_table

SETS = ("train", "dev", "test")


def model_dir(work):
    (folder,) = work.glob("exp/asr_train_*")
    return folder


def states(folder, pattern="**/*"):
    return {file: file.stat().st_mtime_ns for file in folder.glob(pattern) if file.is_file()}


def test_characters_from_stage_1_to_13(trained):
    work, printed = trained
    model = model_dir(work)
    (decoded,) = model.glob("decode_*/test")
    expected = [
        work / "data" / name / table
        for name in SETS
        for table in ("wav.scp", "video.scp", "text", "utt2spk", "spk2utt")
    ]
    expected += [
        work / "dump/raw/org/train/contact_sheet.jpg",
        work / "dump/raw/test/text",
        work / "data/token_list/char/tokens.txt",
    ]
    expected += [model / "config.yaml", model / "train.log", model / "valid.loss.ave.pth", work / "exp/RESULTS.md"]
    expected += [decoded / table for table in ("text", "token", "token_int", "score")]
    expected += [
        decoded / f"score_{unit}" / file
        for unit in ("wer", "cer", "ter")
        for file in ("ref.trn", "hyp.trn", "result.txt")
    ]
    assert [file for file in expected if not file.stat().st_size] == []
    assert read_table(decoded / "text").keys() == read_table(work / "data/test/text").keys()
    assert printed.startswith("Training ")
    assert "Stage 7: language model training is off" in printed
    command = [sys.executable, "-m", "espnet_avsr", "score", work / "data/test/text", decoded / "text", "--json"]
    scores = json.loads(subprocess.check_output(command))
    assert f"|{scores['wer']:.2f}|{scores['cer']:.2f}|{scores['mer']:.2f}|" in (model / "RESULTS.md").read_text()
    assert f"{scores['cer']:.2f}" in printed


def test_bpe_and_speed_perturbation_from_stage_1_to_13(tiny_corpus, tmp_path):
    options = ["--token-type", "bpe", "--nbpe", "45", "--speed_perturb_factors", "0.8 1.0", "--nj", "2"]
    subprocess.run(
        [ROOT / "run.sh", "--corpus", tiny_corpus, *SMALL, "--asr_args", "--max_epoch 1", *options],
        cwd=tmp_path,
        check=True,
    )
    assert len(read_table(tmp_path / "data/token_list/bpe_bpe45/tokens.txt")) == 45
    assert "▁" in next(tmp_path.glob("exp/*/decode_*/test/score_ter/ref.trn")).read_text("utf-8")
    assert (model_dir(tmp_path) / "images/loss.png").exists()
    sounds, videos = (read_table(tmp_path / "dump/raw/train_sp" / name) for name in ("wav.scp", "video.scp"))
    assert len(sounds) == 24
    for key in read_table(tmp_path / "data/train/text"):
        assert soundfile.info(sounds[f"sp0.8-{key}"]).frames == pytest.approx(
            soundfile.info(sounds[key]).frames / 0.8, abs=2
        )
        with av.open(videos[f"sp0.8-{key}"]) as slow, av.open(videos[key]) as plain:
            assert slow.streams.video[0].frames == pytest.approx(plain.streams.video[0].frames / 0.8, abs=1)


def test_a_second_run_remakes_nothing_and_loads_no_torch(work):
    before = states(work)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "espnet_avsr", "run", *TINY],
        capture_output=True,
        text=True,
        check=True,
    )
    assert {file.name for file, _ in states(work).items() - before.items()} <= {"RESULTS.md", ".lock"}
    assert "espnet_avsr.recipe" in done.stderr
    assert "torch" not in done.stderr


def test_a_work_folder_that_has_moved_keeps_its_model(work, trained):
    assert model_dir(work).name == model_dir(trained[0]).name
    assert (model_dir(work) / "train.log").read_bytes() == (model_dir(trained[0]) / "train.log").read_bytes()


def test_an_ablation_gets_its_own_folder_and_row(work, cli):
    before = states(model_dir(work), "*.pth")
    cli("run", "--stage", 11, *TINY, "--asr_config", "conf/tuning/train_small_audio_only.yaml")
    assert (work / "exp/RESULTS.md").read_text().count("|asr_train_small_") == 4
    assert states(work, "exp/*/*.pth").items() > before.items()


def test_an_explicit_tag_never_takes_another_model(work, cli):
    tag = model_dir(work).name.removeprefix("asr_")
    assert "give another --asr_tag" in cli.refused("run", *SMALL, "--asr_args", "--seed 7", "--asr_tag", tag)
    assert "more than max_epoch 1" in cli.refused("run", *SMALL, "--asr_args", f"{QUICK} 1")
    assert "Stage 13" in cli("run", "--stage", 12, *TINY).out


def test_more_epochs_continue_the_experiment_and_retire_its_old_results(work, cli):
    cli("run", "--stage", 12, *TINY, "--inference_args", "--without video --beam_size 1")
    assert "without_video" in (work / "exp/RESULTS.md").read_text()
    scores = next(work.glob("exp/*/decode_avsr_??????/test/score")).read_text()
    assert "resuming after epoch 2" in cli("run", *SMALL, "--asr_args", f"{QUICK} 3").out
    assert next(work.glob("exp/*/decode_avsr_??????/test/score")).read_text() != scores
    assert "without_video" not in (work / "exp/RESULTS.md").read_text()


def test_edited_data_is_never_scored_by_what_was_made_before(work, cli):
    text = read_table(work / "data/train/text")
    write_table(work / "data/train/text", {**text, min(text): "Жаңа 1 сөз"})
    assert "run from --stage 3" in cli.refused("run", "--stage", 11, *TINY)
    clips = states(work / "dump/clips")
    cli("run", *TINY)
    assert read_table(work / "dump/raw/train/text")[min(text)] == "жаңа бір сөз"
    assert len(list(work.glob("exp/asr_train_*"))) == 2
    assert states(work / "dump/clips") == clips


def test_skipped_stages_keep_the_options_that_they_ran_with(work, cli):
    cli("run", "--stop-stage", 5, "--roi_size", 64, "--max_wav_duration", 9)
    cli("run", "--stage", 11, *TINY)
    assert sum("roi_size: 64" in file.read_text() for file in work.glob("exp/*/config.yaml")) == 1


def test_a_test_utterance_that_cannot_be_read_counts_as_deletions(work, cli):
    videos = read_table(work / "data/test/video.scp")
    write_table(work / "data/test/video.scp", {**videos, min(videos): "gone.mp4"})
    assert "no hypothesis for 1 utterance" in cli("run", "--stage", 2, *TINY).out
    assert "gone.mp4" in read_table(work / "dump/raw/org/test/left_out.txt")[min(videos)]
    result = json.loads(next(work.glob("exp/*/decode_*/test/score_wer/result.json")).read_text())["result"]
    assert (result["missing"], result["counts"]["wer"]["sentences"]) == (1, 4)


def test_what_is_left_out_is_listed_and_counted(corpus, data, cli, tmp_path):
    for name, speakers in {"train": ["voice01", "voice02", "voice03"], "dev": ["voice04"], "test": ["voice05"]}.items():
        for speaker in speakers:
            shutil.move(corpus / speaker, corpus / name / speaker)
    for folder in (corpus / "train/voice01", corpus / "test/voice05"):
        for name in ("cut_off", "five_frames", "no_face", "no_audio", "reference"):
            shutil.copy(data / "awkward" / f"{name}.mp4", folder)
            (folder / f"{name}.txt").write_text("сөз " * (60 if name == "reference" else 1), "utf-8")
    (corpus / "train/voice02/001.txt").unlink()
    put_sound(corpus / "train/voice01/no_face.wav", seconds=3)  # so that it is not the test set's recording
    printed = cli("run", "--corpus", corpus, "--workdir", tmp_path, *TINY).out
    assert read_table(tmp_path / "data/left_out.txt").keys() == {"voice01-cut_off", "voice05-cut_off", "voice02-001"}
    unfit = read_table(tmp_path / "dump/raw/train/left_out.txt")
    same_lips = "it is the same recording as voice05-no_audio in the held-out set test"
    assert [reason.split(":")[0] for reason in unfit.values()] == ["too short", same_lips, "its text cannot be aligned"]
    assert printed.count("3 utterances left out") == 2
    assert read_table(tmp_path / "dump/raw/org/train/masked.txt") == {
        "voice01-no_audio": "no sound",
        "voice01-no_face": "no face",
    }
    assert len(read_table(next(tmp_path.glob("exp/*/decode_*/test/text")))) == 8
    cli("run", "--stage", 11, "--workdir", tmp_path, *TINY, "--asr_config", "train_small_video_only")
    assert [read_table(file).keys() for file in tmp_path.glob("exp/asr_stats_*/left_out.txt")] == [{"voice01-no_face"}]


def test_a_grown_corpus_keeps_its_split_and_hand_edits_are_backed_up(corpus, cli, tmp_path):
    cli("run", "--corpus", corpus, "--workdir", tmp_path, "--stop-stage", 1)
    test = (tmp_path / "data/test/text").read_text("utf-8")
    held_out = test.split("-")[0]
    shutil.copytree(corpus / "voice01", corpus / "newcomer")
    for suffix in (".mp4", ".txt"):
        shutil.copy(corpus / held_out / f"001{suffix}", corpus / held_out / f"new{suffix}")
    (tmp_path / "data/dev/text").write_text("edited")
    cli("run", "--workdir", tmp_path, "--stop-stage", 1)
    assert (tmp_path / "data/test/text").read_text("utf-8") == test
    assert "newcomer-001" in read_table(tmp_path / "data/train/text")
    assert list(read_table(tmp_path / "data/left_out.txt")) == [f"{held_out}-new"]
    assert [file.read_text() for file in tmp_path.glob("data/.backup/*/text")] == ["edited"]
    (split,) = tmp_path.glob("data/splits/*.txt")
    write_table(split, {**read_table(split), f"{held_out}-new": "Test"})
    cli("run", "--workdir", tmp_path, "--stop-stage", 1)
    assert f"{held_out}-new" in read_table(tmp_path / "data/test/text")


def test_own_data_dirs_with_segments_enter_at_stage_2_and_the_demo_leaves_them(tiny_corpus, cli, tmp_path):
    for name in SETS:
        shutil.copy(tiny_corpus / "voice01/001.mp4", tmp_path / f"{name}.mp4")
        tables = {
            "wav.scp": {"r": f"{name}.mp4"},
            "video.scp": {"r": f"{name}.mp4"},
            "segments": {"a": "r 0 0.6", "b": "r 0.6 1.4"},
        }
        for table, rows in {**tables, "text": {"a": "Бір!", "b": "2"}, "utt2spk": {"a": "s", "b": "s"}}.items():
            write_table(tmp_path / "data" / name / table, rows)
    before = states(tmp_path / "data")
    cli("run", "--workdir", tmp_path, "--stage", 2, *TINY, "--speed_perturb_factors", "1 2")
    assert read_table(tmp_path / "dump/raw/train_sp/utt2dur") == {
        "a": "0.600",
        "b": "0.800",
        "sp2.0-a": "0.320",
        "sp2.0-b": "0.400",
    }
    printed = cli("run", "--workdir", tmp_path, *TINY).out
    assert "your own data dirs" in printed
    assert "synthetic" not in printed
    assert states(tmp_path / "data").items() > before.items()


def test_the_default_is_a_demo_with_unseen_test_speakers_and_sentences(cli, tmp_path):
    printed = cli("run", "--workdir", tmp_path, "--stop-stage", 1).out
    assert "synthetic" in printed
    assert "--corpus DIR" in printed
    for table in ("text", "utt2spk"):
        train, dev, test = (set(read_table(tmp_path / "data" / name / table).values()) for name in SETS)
        assert len(train | dev | test) == len(train) + len(dev) + len(test) > 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--corpus", "nowhere"], "nowhere is not a folder"),
        (["--corpus", ".", "--stop-stage", 1], "holds no video or sound"),
        (["--stop_stag", 3], "did you mean --stop_stage?"),
        (["--stage", "x"], "--stage"),
        (["--stage", 5, "--stop-stage", 3], "past the last stage"),
        (["--stage", 3], "data/train/text does not exist: run from --stage 1"),
        (["--asr_config", "conf/train_avs.yaml"], "did you mean train_avsr.yaml?"),
        (["--asr_tag", "../x"], "cannot name a folder"),
        (["--num_nodes", "2"], "start it under 'torchrun"),
        (["--test_sets", "test_babble_99dB"], "babble takes -30 to 60 dB"),
        (["--test_sets", "test_noise_0dB"], "give --noise_folder"),
        (["--ngpu", 99], "--ngpu 99"),
        (["--device", "tpu"], "expected cpu, cuda"),
        (["--device", "cpu", "--ngpu", 1], "disagree"),
        (["--inference_args", "--beam 3"], "did you mean beam_size?"),
        (["--corpus_layout", "grid", "--stop-stage", 1], "give --corpus"),
    ],
)
def test_a_mistake_in_an_empty_folder_gets_one_line(words, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in cli.refused("run", *words)


def test_a_mistake_in_a_work_folder_gets_one_line(work, cli):
    assert "--nbpe 5000 is too large" in cli.refused("run", "--stop-stage", 5, "--token_type", "bpe", "--nbpe", 5000)
    assert "has not been made yet: run from --stage 5" in cli.refused("run", "--stage", 11, "--token_type", "bpe")
    assert "run from --stage 11" in cli.refused("run", "--stage", 12, *SMALL, "--asr_args", "--seed 5")
    assert "run from --stage 12" in cli.refused("run", "--stage", 13, *TINY, "--inference_args", "--beam_size 3")
    assert "valid.loss.ave.pth" in cli.refused("run", "--stage", 12, *TINY, "--inference_asr_model", "best.pth")
    with FileLock(work / "data/.lock"):
        assert "another run" in cli.refused("run")


@pytest.mark.parametrize("recipe", ["run.sh", "egs2/qazavsr/avsr1/run.sh"])
def test_an_error_inside_the_stage_1_script_is_one_line_too(recipe, tiny_corpus, tmp_path):
    command = [ROOT / recipe, "--corpus", tiny_corpus / "voice01", "--stop-stage", "1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "--split utterance" in line) == (2, True)


def test_the_grid_recipe(data, tmp_path):
    for video in sorted((data / "grid/s1").iterdir())[:10]:
        for file, folder in ((video, "s1"), (data / f"grid/alignments/s1/{video.stem}.align", "alignments/s1")):
            (tmp_path / "grid" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / "grid" / folder)
    subprocess.run(
        [ROOT / "egs2/grid/avsr1/run.sh", "--corpus", "grid", "--asr_args", f"{QUICK} 1"], cwd=tmp_path, check=True
    )
    assert [len(read_table(tmp_path / "dump/raw" / name / "video.scp")) for name in SETS] == [8, 1, 1]
    assert "train_grid" in (tmp_path / "exp/RESULTS.md").read_text()
