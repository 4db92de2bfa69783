"""The options that ESPnet's asr.sh has for scoring a model that exists."""

import shutil

import pytest
from tiny import ROOT, SMALL, TINY

from espnet_avsr.io.tables import read_table, write_table


@pytest.fixture
def test_set_alone(trained, tmp_path, monkeypatch):
    """The current folder, with the trained model's data/test and nothing else."""
    for table in ("wav.scp", "video.scp", "text", "utt2spk"):
        write_table(tmp_path / "new/data/test" / table, read_table(trained[0] / "data/test" / table))
    monkeypatch.chdir(tmp_path / "new")
    return tmp_path / "new"


def test_a_named_model_needs_only_a_test_set(test_set_alone, model, cli):
    expected = read_table(next(model.glob("decode_*/test/text")))
    cli("run", "--skip_train", "true", "--download_model", model, "--nj", 1)
    assert read_table(next(test_set_alone.glob("exp/*/decode_*/test/text"))) == expected
    elsewhere = shutil.copytree(model, test_set_alone.parent / "mine", ignore=shutil.ignore_patterns("decode_*"))
    cli("run", "--skip_data_prep", "true", "--skip_train", "true", "--asr_exp", elsewhere)
    assert read_table(next(elsewhere.glob("decode_*/test/text"))) == expected
    assert "|mine|" in (test_set_alone / "exp/RESULTS.md").read_text()


@pytest.mark.parametrize("pack", ["towers_and_lm_0.2", "bpe_and_ngram_0.2"])
def test_a_downloaded_pack_gives_the_words_of_transcribe(pack, test_set_alone, cli):
    pack = ROOT / "test/stored" / f"{pack}.zip"
    cli("run", "--download_model", pack, "--nj", 1)
    key, text = min(read_table(next(test_set_alone.glob("exp/*/decode_*/test/text"))).items())
    assert (
        cli("transcribe", read_table(test_set_alone / "data/test/video.scp")[key], "--model", pack).out.strip() == text
    )
    assert "utterances in" not in cli("run", "--download_model", pack, "--stage", 12).out


def test_results_go_to_expdir_and_erasure_finds_them_there(corpus, cli, model, tmp_path, monkeypatch):
    shutil.copytree(corpus / "voice01", tmp_path / "held_out/test/voice01")
    monkeypatch.chdir(tmp_path)
    expdir = tmp_path / "results"
    cli("run", "--corpus", "held_out", "--download_model", model, "--expdir", expdir, "--nj", 1)
    assert (expdir / "RESULTS.md").exists() and not (tmp_path / "exp").exists()
    texts = read_table(tmp_path / "data/test/text")
    write_table(expdir / "notes/a/b/text", texts)
    cli("corpus", "erase", "--utterance", min(texts), "--yes")
    assert read_table(next(expdir.glob("asr_*/decode_*/test/text"))).keys() == texts.keys() - {min(texts)}
    assert read_table(expdir / "notes/a/b/text") == texts


def test_processes_decode_as_one_does(work, cli, model):
    cli("run", "--stage", 12, *TINY, "--test_sets", "test", "--inference_nj", 2, "--inference_args", "--batch_size 2")
    found = read_table(next(work.glob("exp/*/decode_avsr_batch_size_2_*/test/text")))
    assert found == read_table(next(model.glob("decode_*/test/text")))


def test_a_model_that_is_not_there_is_not_trained_and_the_others_are_named(work, cli, model):
    line = cli.refused("run", "--skip_train", "true", *SMALL, "--asr_args", "--seed 5")
    assert line.endswith(f"give --asr_exp with an experiment that exists: exp/{model.name}")
    assert "exp/asr_x holds no model" in cli.refused("run", "--skip_train", "true", "--asr_tag", "x")
    assert "could replace" in cli.refused("run", *TINY, "--asr_exp", "data/train")
    assert "give only one" in cli.refused("run", "--download_model", model, "--asr_tag", "x")
    assert "does not exist" in cli.refused("run", "--download_model", "nothing.zip")
