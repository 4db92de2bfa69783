"""Nothing that is held out is trained on: not as a copy, not through an earlier model, and not as extra text."""

import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from small_corpora import move, put_sound, put_speakers, random_tones
from tiny import QUICK, SMALL, TINY

from espnet_avsr.corpus.same_recordings import Signatures, matches, signature
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.media.fingerprint import Fingerprint
from espnet_avsr.media.sound import read_sound
from espnet_avsr.recipe.lm_text import HeldOutText

ONE_EPOCH = [*SMALL, "--asr_args", f"{QUICK} 1"]


@pytest.mark.parametrize("speeds", [[], ["--speed_perturb_factors", "0.9 1.1"]])
def test_a_copy_of_a_held_out_recording_is_left_out_of_training(speeds, data, cli, tmp_path):
    corpus = tmp_path / "corpus"
    sounds = [read_sound(str(video)) for video in sorted(data.glob("grid/s1/*.mp4"))[:5]]
    files = {"train/a/own.wav": 0, "dev/b/1.wav": 1, "test/c/1.wav": 2, "test2/d/1.wav": 3, "train/a/other.wav": 4}
    files |= {"train/a/dev.flac": 1, "train/a/test.ogg": 2, "train/a/test2.mp3": 3}
    for name, number in files.items():
        (file := corpus / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, sounds[number] * (0.4 if "train" in name else 0.8), 16_000)
        file.with_suffix(".txt").write_text("сөз", "utf-8")
    printed = cli("run", "--corpus", corpus, "--workdir", tmp_path, "--stop-stage", 4, "--nj", 1, *speeds).out
    (text,) = tmp_path.glob("dump/raw/train*/text")
    assert {key.rpartition("-")[2] for key in read_table(text)} == {"own", "other"}
    assert "same recording as c-1 in the held-out set test" in printed
    cli("corpus", "erase", "--workdir", tmp_path, "--speaker", "c", "--yes")
    assert [file for file in tmp_path.glob("dump/raw/**/*left_out*") if "c-1" in file.read_text()] == []


def test_own_data_dirs_lose_overlapping_segments_and_damaged_words(cli, tmp_path):
    put_sound(tmp_path / "long.wav", seconds=9)
    sets = {
        "train": {"a": "0 2", "overlaps": "3.5 5.5", "damaged": "7 9"},
        "dev": {"b": "1.9 3"},
        "test": {"c": "4 6.5"},
        "train_copy": {"a": "0 2"},
    }
    for name, spans in sets.items():
        folder = tmp_path / "data" / name
        write_table(folder / "wav.scp", {"long": "long.wav"})
        write_table(folder / "segments", {key: f"long {span}" for key, span in spans.items()})
        write_table(folder / "text", {key: "с?з" if key == "damaged" else "сөз" for key in spans})
        write_table(folder / "utt2spk", dict.fromkeys(spans, "s"))
    options = ["--workdir", tmp_path, "--stage", 2, "--stop-stage", 4, "--nj", 1, "--test_sets", "test train_copy"]
    assert "train_copy has the training set's own ids" in cli("run", *options).out
    assert list(read_table(tmp_path / "dump/raw/train/text")) == ["a"]


def test_a_model_that_was_trained_on_the_test_set_is_refused(work, tiny_corpus, cli, tmp_path):
    cli("run", *TINY, "--stage", 14, "--stop-stage", 14)
    (model,) = work.glob("exp/asr_train_*")
    (pack,) = model.glob("*.zip")
    assert b"voice" not in zipfile.ZipFile(pack).read("trained_data.txt")
    old = {
        name: sorted(set(read_table(work / "data" / name / "utt2spk").values())) for name in ("train", "dev", "test")
    }
    # The same recordings under other names, with a training speaker as the test set.
    for folder, speaker in {"train/x": old["test"][0], "dev/y": old["dev"][0], "test/z": old["train"][0]}.items():
        shutil.copytree(tiny_corpus / speaker, tmp_path / "corpus" / folder)
    options = ["--corpus", tmp_path / "corpus", "--workdir", tmp_path / "new", *ONE_EPOCH]
    seen = "was trained on 4 of the 4 utterances of test"
    assert seen in cli.refused("run", *options, "--pretrained_model", pack)
    assert seen in cli.refused("run", *options[:4], "--nj", 1, "--skip_train", "true", "--download_model", pack)
    init = f"{QUICK} 1 --init_param {model}/valid.loss.ave.pth"
    assert seen in cli.refused("run", *options, "--asr_args", init)
    (model / "trained_data.txt").unlink()  # as release 0.2.0 left it
    assert seen in cli.refused("run", *options, "--pretrained_model", model)

    # Held-out data that is new to it is fine, even under ids that it was trained on. The new model inherits its record.
    shutil.rmtree(tmp_path / "corpus/test")
    put_speakers(tmp_path / "corpus/test", old["train"][0])
    for file in list(tmp_path.glob("corpus/test/*/*")):
        move(file, file.with_name(f"00{file.name}"))
    cli("run", *options, "--pretrained_model", pack, "--stop-stage", 11)
    (record,) = tmp_path.glob("new/exp/*/trained_data.txt")
    assert len(record.read_text().splitlines()) == 12 + 4


def test_a_pretrained_network_from_a_model_that_saw_the_test_set_is_refused(towers, cli, tmp_path):
    corpus = put_speakers(tmp_path / "corpus", "train/a", "train/b", "dev/c", "test/d")
    options = ["--corpus", corpus, "--workdir", tmp_path, "--nj", 1, "--asr_config", "train_ctc", "--stop-stage", 11]
    arguments = f"--num_workers 0 {QUICK} 1 --frontend_conf audio.name="
    cli("run", *options, "--asr_args", arguments + towers["xlsr"], "--asr_tag", "first")
    move(corpus / "train/b", corpus / "test/b")
    refusal = cli.refused("run", *options, "--asr_args", arguments + str(tmp_path / "exp/asr_first"))
    assert "asr_first was trained on 2 of the 4 utterances of test" in refusal


@given(st.integers(0, 10_000), st.sampled_from([0.5, 1, 3]))
def test_an_exact_copy_of_a_recording_is_always_found(seed, seconds):
    sound = random_tones(seed, seconds)
    original, variants = Fingerprint.of(sound), Fingerprint.variants(sound)
    assert matches({"copy": variants}, {"original": [original]}) == {"copy": "original"}
    trained_on = Signatures([signature("сөз", original)])
    assert any(signature("басқа сөз", variant) in trained_on for variant in variants)


def test_a_signature_never_changes():
    """Packs store these lines."""
    time = np.arange(16_000) / 16_000
    text, bits = signature("сөз", Fingerprint.of(np.sin(2 * np.pi * (200 + 900 * time) * time))).split()
    stored_bits = 0xA75D6B8C3478433DF7D1C0CB5F80F2050B85ABD6EDEA6A82F3CA5CEBA87FABBA
    assert text == "cb1d69"
    assert (int(bits, 16) ^ stored_bits).bit_count() <= 2  # rounding differs between machines


def test_a_lip_reader_is_not_trained_on_videos_with_no_face(data, cli, tmp_path):
    corpus = put_speakers(tmp_path / "corpus", "train/a", "dev/b", "test/c", clips=1)
    shutil.copy(data / "awkward/no_face.mp4", corpus / "train/a/1.mp4")
    options = ["--corpus", corpus, "--workdir", tmp_path, "--stop-stage", 10, *ONE_EPOCH]
    assert "no face is found in any" in cli.refused("run", *options)
    cli("run", *options, "--asr_config", "train_small_audio_only")


def test_a_corpus_that_is_only_a_test_set_is_not_trained_on(cli, tmp_path):
    corpus = put_speakers(tmp_path / "corpus", "test/a", "test/b", "test/c")
    assert "held-out sets only" in cli.refused("run", "--corpus", corpus, "--workdir", tmp_path, "--stop-stage", 3)


HELD_OUT = ["бала алма алды", "иә", "бір екі үш төрт бес алты жеті сегіз тоғыз он"]


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        (["Кеше «Бала алма алды», деді ол."], ["кеше", "деді ол"]),
        (["Кеше бала", "алма алды. Жақсы."], ["кеше", "жақсы"]),
        (["Иә!", "Келді ме? Иә. Келді.", "Иә, келді."], ["келді ме", "келді", "иә келді"]),
        (["Сана: екі үш төрт бес алты жеті сегіз тоғыз"], ["сана"]),
        (["Бала алма алдырды", "бала алма", "бір екі үш"], ["бала алма алдырды", "бала алма", "бір екі үш"]),
    ],
)
def test_held_out_text_is_cut_out_of_extra_text(lines, kept):
    assert HeldOutText(HELD_OUT, "kk").without(lines) == kept


SENTENCES = st.lists(st.sampled_from("абв"), min_size=3, max_size=10).map(" ".join)


@given(st.lists(SENTENCES, max_size=3), st.lists(SENTENCES, max_size=6))
def test_no_line_that_is_kept_holds_a_held_out_sentence(held_out, lines):
    kept = HeldOutText(held_out, "kk").without(lines)
    assert not any(sentence in line for sentence in held_out for line in kept)
    assert held_out or kept == lines
