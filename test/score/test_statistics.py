import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.tables import write_table
from espnet_avsr.score.analysis import analyse
from espnet_avsr.score.metrics import degradation, synergy
from espnet_avsr.score.significance import compare


def system(errors):
    """Ten words an utterance, of which the first so many are wrong."""
    return {f"u{n:03}": " ".join(["x"] * wrong + ["a"] * (10 - wrong)) for n, wrong in enumerate(errors)}


def test_the_papers_arithmetic():
    assert synergy(64, 74, 43) == pytest.approx(32.81, abs=0.005)
    assert synergy(42, 56, 31) == pytest.approx(26.19, abs=0.005)
    assert synergy(64, 74, 74) == pytest.approx(-15.63, abs=0.006)
    assert synergy(0, 5, 0) is None
    assert degradation(64.0, 88.4) == pytest.approx(24.4)


def test_the_bootstrap_agrees_with_a_plain_loop():
    rng = random.Random(0)
    a, b = [rng.randint(0, 4) for _ in range(60)], [rng.randint(0, 5) for _ in range(60)]
    found = compare(system([0] * 60), [system(a)], [system(b)])
    draws = [sum(b[n] - a[n] for n in rng.choices(range(60), k=60)) / 6 for _ in range(10_000)]
    assert (found.rate_a, found.rate_b) == pytest.approx((sum(a) / 6, sum(b) / 6))
    assert found.interval == pytest.approx(np.percentile(draws, [2.5, 97.5]), abs=0.35)
    assert found.p_value == pytest.approx(
        2 * min(np.mean(np.array(draws) <= 0), np.mean(np.array(draws) >= 0)), abs=0.02
    )


def test_equal_systems_are_seldom_called_different():
    rng = np.random.default_rng(0)
    pairs = [[[system(rng.binomial(10, 0.2, 80))] for _ in "ab"] for _ in range(100)]
    assert 1 <= sum(compare(system([0] * 80), *pair).p_value < 0.05 for pair in pairs) <= 11


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 10)), min_size=2, max_size=20))
def test_swapping_the_systems_mirrors_the_result(errors):
    references, (a, b) = system([0] * len(errors)), ([system(side)] for side in zip(*errors, strict=True))
    one, other = compare(references, a, b), compare(references, b, a)
    assert one.p_value == other.p_value
    assert one.interval == pytest.approx([-end for end in reversed(other.interval)])
    assert compare(references, a, a).p_value == 1


def test_errors_are_averaged_over_seeds():
    references = system([0] * 30)
    found = compare(references, [system([0] * 30), system([4] * 30)], [system([2] * 30)])
    assert (found.rate_a, found.difference, found.p_value) == (20, 0, 1)


def test_one_speakers_gain_is_significant_by_utterance_but_not_by_speaker():
    references, a, b = system([0] * 100), [system([5] * 20 + [1] * 80)], [system([1] * 100)]
    speakers = {key: f"s{n // 20}" for n, key in enumerate(references)}
    assert compare(references, a, b).p_value < 0.001
    assert compare(references, a, b, speakers=speakers).p_value > 0.3
    with pytest.raises(UserError, match="at least two speakers"):
        compare(references, a, b, speakers=dict.fromkeys(references, "s"))


def test_two_utterances_prove_nothing():
    assert compare(system([0, 0]), [system([5, 5])], [system([0, 0])]).p_value == 0.5


def test_the_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, wrong in {"ref": 0, "a": 3, "b": 1, "b2": 2}.items():
        write_table(tmp_path / name, system([wrong] * 40))
    found = json.loads(cli("compare", "ref", "a", "b,b2", "--json").out)
    assert (found["difference"], found["interval"]) == (-15, [-15, -15])
    assert found["p_value"] < 0.001
    assert "cannot read utt2spk" in cli.refused("compare", "ref", "a", "b", "--by", "speaker")
    write_table(tmp_path / "utt2spk", {key: key[:3] for key in system([0] * 40)})
    assert "of 4 speakers" in cli("compare", "ref", "a", "b", "--by", "speaker").out


@pytest.mark.parametrize(
    ("said", "heard", "kind", "rate"),
    [
        ("басшы келді", "башшы келді", "Assimilation", 100),
        ("басшы сенбі", "барша сембі", "Assimilation", 50),
        ("ол келді үйге", "ол кел үйде", "Lost short suffix", 50),
        ("компьютерге ол жаңа", "компьютерга ол жаңа", "Unseen or loan word", 50),
        ("бала мен піл", "мала ден піл", "p/b/m", 100 / 3),
        ("ол", "ол", "p/b/m", None),
    ],
)
def test_each_kind_of_error(said, heard, kind, rate):
    assert analyse([(said, heard)], {"ол", "компьютерге"}, "kk").rate(kind) == pytest.approx(rate)


def test_examples_and_confusions():
    found = analyse([("ол бала", "ол пала"), ("бала ол", "пала о")], set(), "kk")
    assert found.errors["p/b/m"] == {("бала", "пала"): 2}
    assert found.confusions == {("б", "п"): 2, ("л", ""): 1}
