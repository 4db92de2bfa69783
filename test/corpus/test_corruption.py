import shutil

import numpy as np
import pytest
import soundfile
from tiny import SMALL, TINY

from espnet_avsr.augment.conditions import Condition, parse_set
from espnet_avsr.augment.corruption import Corruption, NoisePool
from espnet_avsr.augment.noise import noise_files, telephone
from espnet_avsr.augment.room import reverberated, simulated_response
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.media.clip import load
from espnet_avsr.media.crop_file import Pixels


@pytest.fixture(scope="module")
def held_out(trained):
    return [u for name in ("test", "dev") for u in read_data_dir(trained[0] / "dump/raw" / name, trained[0])]


def snr(clean, noisy):
    return 10 * np.log10(np.sum(clean**2) / np.sum((noisy - clean) ** 2))


def test_names():
    assert parse_set("test") == ("test", ())
    assert parse_set("my_set_Babble_-5db_covered_50") == ("my_set", (Condition("babble", -5), Condition("covered", 50)))
    assert parse_set("dev_noise_0dB_reverb")[1] == (Condition("noise", 0), Condition("reverb"))


@pytest.mark.parametrize("kind", ["babble", "noise", "overlap"])
@pytest.mark.parametrize("level", [10, 5, 0, -5])
def test_the_snr_that_results(kind, level, held_out, data):
    pool = NoisePool(held_out, noise_files(data / "noise", ""))
    for utterance in held_out:
        clip = load(utterance.source, True, None)
        assert snr(
            clip.sound, pool.draw_for_test(utterance, Condition(kind, level), 0).apply(clip).sound
        ) == pytest.approx(level, abs=0.01)


def test_noise_depends_on_the_utterance_and_the_noise_seed_alone(held_out):
    def noise(pixels=None, seed=0, level=0):
        clip = load(held_out[0].source, True, pixels)
        added = (
            NoisePool(held_out).draw_for_test(held_out[0], Condition("babble", level), seed).apply(clip).sound
            - clip.sound
        )
        return added / np.linalg.norm(added)

    np.random.seed(1)
    assert np.array_equal(noise(), noise(Pixels(48)))
    assert noise() @ noise(level=10) == pytest.approx(1, abs=1e-4)
    assert abs(noise() @ noise(seed=1)) < 0.5


def test_babble_is_of_other_speakers_where_there_are_any(held_out):
    own = [u for u in held_out if u.speaker == held_out[0].speaker]
    others = {u.source.sound for u in held_out} - {u.source.sound for u in own}
    assert set(NoisePool(held_out).draw(own[0], Condition("babble"), 0).files) <= others
    assert set(NoisePool(own).draw(own[0], Condition("babble"), 0).files) <= {u.source.sound for u in own[1:]}


def test_a_room_decays_in_about_its_time_and_keeps_the_sound_in_step():
    from pyroomacoustics.experimental import measure_rt60

    response, click = simulated_response(0.4, 0), np.eye(1, 16_000, 3000, np.float32)[0]
    assert measure_rt60(response, 16_000, 20) == pytest.approx(0.4, rel=0.4)
    wet = reverberated(click, response)
    assert np.argmax(np.abs(wet) >= np.abs(wet).max() / 2) == 3000
    assert np.linalg.norm(wet) == pytest.approx(1)


def test_the_telephone_band():
    spectrum = np.abs(np.fft.rfft(telephone(np.random.default_rng(0).normal(size=16_000).astype(np.float32)))) ** 2
    assert spectrum[:100].mean() < 0.01 * spectrum[500:3000].mean() > 100 * spectrum[4500:].mean()


def test_the_picture_side(held_out):
    small, large = (load(held_out[0].source, True, pixels) for pixels in (Pixels(48, True), Pixels(96)))
    cover, lose = Corruption(Condition("covered", 50), 3), Corruption(Condition("lost", 30), 3)
    covered = [(cover.apply(clip).lips != clip.lips).any((1, 2, 3)) for clip in (small, large)]
    assert np.array_equal(*covered)
    assert covered[0].sum() == round(len(small.lips) / 2)
    assert (~lose.apply(small).face).sum() == round(0.3 * len(small.face))
    assert np.array_equal(cover.apply(small).sound, small.sound)


def test_any_of_them_is_a_test_set_of_a_plain_run(work, cli, data):
    names = ["test", "test_babble_0dB", "test_noise_0dB", "test_reverb", "test_room_0.3s", "test_covered_100_lost_30"]
    options = ["--stage", 12, *TINY, "--test_sets", " ".join(names), "--rir_folder", data / "rir"]
    noise = shutil.copytree(data / "noise/rain", work / "noise")
    cli("run", *options, "--noise_folder", noise)
    (decoded,) = work.glob("exp/asr_train_*/decode_*")
    scores = {name: (decoded / name / "score").read_text() for name in names}
    assert len(set(scores.values())) == len(names)
    assert all(f"## {name} (set" in (work / "exp/RESULTS.md").read_text() for name in names)
    cli("run", *options, "--noise_folder", data / "noise/chainsaw")
    assert [name for name in names if (decoded / name / "score").read_text() != scores[name]] == ["test_noise_0dB"]


def test_noise_that_training_hears_is_refused_for_testing(cli, tmp_path):
    for name in ("heard/a.wav", "tested/renamed.wav"):
        (tmp_path / name).parent.mkdir()
        soundfile.write(tmp_path / name, np.sin(np.arange(4000.0)), 16_000)
    options = ["--asr_args", f"--augment_conf noise_folder={tmp_path}/heard", "--noise_folder", tmp_path / "tested"]
    assert "also noise for training" in cli.refused(
        "run", "--workdir", tmp_path, *SMALL, *options, "--test_sets", "test_noise_0dB"
    )
