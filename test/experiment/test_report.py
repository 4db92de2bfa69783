"""The study's report, from made-up hypotheses whose error rates are known."""

import csv

import matplotlib.image
import numpy as np
import pytest

from espnet_avsr.experiment import outcomes, plots
from espnet_avsr.experiment.answer import answer, details
from espnet_avsr.experiment.design import Design
from espnet_avsr.experiment.findings import Findings
from espnet_avsr.experiment.report import Report

WORDS = ["бала", "мен", "піл", "ауылға", "келді", "олар", "кітап", "оқыды", "басшы", "сенбі"]
ROLES = {"baseline": "audio", "proposed": "full", "audio_only": "audio", "video_only": "lips"}
WERS = {
    "audio": {"clean": 10, "babble_0dB": 60, "babble_-5dB": 90},
    "lips": {"clean": 40, "babble_0dB": 40, "babble_-5dB": 40},
    "full": {"clean": 9.5, "babble_0dB": 20, "babble_-5dB": 50},
}


def study(wers, utterances=20, speakers=4, seeds=(0, 1), **design):
    """Utterances of ten words. A system's errors go one to each utterance in turn, until they make its WER."""
    keys = [f"u{number:02}" for number in range(utterances)]

    def hypotheses(wer):
        rounds, extra = divmod(round(wer / 10 * utterances), utterances)
        wrong = {key: rounds + (number < extra) for number, key in enumerate(keys)}
        return {
            key: " ".join([f"{word[:-1]}ж" for word in WORDS[:count]] + WORDS[count:]) for key, count in wrong.items()
        }

    runs = []
    for system, by_condition in wers.items():
        rates = {
            name: {"wer": wer, "cer": wer / 5, "mer": wer, "wip": 100 - wer, "wil": wer}
            for name, wer in by_condition.items()
        }
        texts = {name: hypotheses(wer) for name, wer in by_condition.items()}
        runs += [outcomes.Outcome(system, seed, rates, texts, 2_000_000, 0.1, "a CPU", "char", 40) for seed in seeds]
    speaker_of = {key: f"s{number % speakers}" for number, key in enumerate(keys)}
    test_set = outcomes.TestSet("test", "kk", False, dict.fromkeys(keys, " ".join(WORDS)), speaker_of, {}, WORDS[:8])
    return Design("mine", {name: {} for name in {**WERS, **wers}}, **(ROLES | design)), test_set, runs


def report_text(folder, *arguments, notes=()):
    Report(*arguments).write(folder, notes)
    return (folder / "report.md").read_text()


def test_the_answer_names_the_best_its_lead_and_what_noise_changes():
    findings = Findings(*study(WERS))
    clean, noisy = answer(findings).split(". In ")
    assert clean.startswith("On clean speech, full is best, with 9.50% WER: 0.50 points ahead of the baseline, audio")
    # They differ on one utterance of 20. A resample lacks it with a chance of 0.95 ** 20, and twice that is 0.72.
    assert "(not significant, p = 0.7" in clean
    assert noisy == (
        "babble at 0 dB, full is best, with 20.00% WER: 20.00 points ahead of lips (significant, p < 0.001) "
        "and 40.00 points ahead of the baseline, audio (significant, p < 0.001)."
    )
    assert details(findings)[0].startswith("In babble at −5 dB, lips is best, with 40.00% WER: 10.00 points ahead of")


@pytest.mark.parametrize(
    ("wers", "options", "expected"),
    [
        ({"audio": {"clean": 10}, "full": {"clean": 10}}, {}, "no system is best: all have 10.00% WER"),
        ({"audio": {"clean": 10}, "full": {"clean": 0}}, {}, ". The study has no noisy condition."),
        ({"audio": {"clean": 10}, "lips": {"clean": 0}, "full": {"clean": 0}}, {}, "lips and full are equally best"),
        ({"full": WERS["full"]}, {}, "nothing to compare: its WER is 9.50% on clean speech, and 20.00% in babble"),
        ({"audio": {"clean": 100}, "full": {"clean": 90}}, {}, "No system has learnt"),
        (WERS, {"seeds": [0]}, "luck of its training"),
        (WERS, {"bootstrap": "speaker"}, "with only 4 speakers to resample, p cannot fall below 0.125"),
        (WERS, {"bootstrap": "speaker", "speakers": 1}, "(not tested: the bootstrap needs at least two speakers"),
        (
            {"audio": {"clean": 0, "lost_30": 0, "reverb": 50}, "full": {"clean": 0, "lost_30": 10, "reverb": 30}},
            {},
            "In the condition “reverb”, full is best",
        ),
    ],
)
def test_the_answer_in_other_cases(wers, options, expected):
    findings = Findings(*study(wers, **options))
    assert expected in " ".join([answer(findings), *details(findings)])


def test_the_best_is_bold_and_significant_differences_are_marked(tmp_path):
    text = report_text(tmp_path / "report", *study(WERS, seeds=[0]), notes=["A run failed: no memory."])
    assert text.split("\n")[2].startswith("**On clean speech, full is best")
    assert "|audio|10.00|60.00|90.00|+50.00|\n|lips|40.00†|40.00†|**40.00†**|**+0.00**|\n" in text
    assert "|full|**9.50**|**20.00†**|50.00†|+10.50|" in text
    assert "|full|**9.50**|**90.50**|**9.50**|**5.00**|**5.00**|" in text  # higher is better for WIP and MSI
    assert text.index("A run failed: no memory.") < text.index("## ")
    assert r"\textbf{20.00$^\dagger$}" in (tmp_path / "report/tables.tex").read_text()
    rows = list(csv.DictReader((tmp_path / "report/babble.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["0 dB"]) for row in rows] == [60, 40, 20]
    for section in text.split("\n## ")[1:]:
        header = next(line for line in section.split("\n") if line.startswith("|"))
        prose = " ".join(line for line in section.split("\n")[1:] if not line.startswith("|"))
        assert all(name in prose for name in ("WER", "CER", "RTF", "MER", "WIP", "WIL", "MSI", "Δ") if name in header)


@pytest.mark.parametrize(
    ("systems", "options", "reason"),
    [
        (["full"], {}, "There is no test, because only one system has results."),
        (["audio", "full"], {"utterances": 1}, "There is no test, because the bootstrap needs at least two utterances"),
        (["lips", "full"], {}, "The baseline, audio, has no results, so the systems are tested against the best."),
        (["lips", "full"], {"baseline": None, "proposed": None}, "The study names no baseline"),
    ],
)
def test_it_says_why_a_test_is_absent(systems, options, reason, tmp_path):
    text = report_text(tmp_path / "report", *study({name: {"clean": 0} for name in systems}, **options))
    assert reason in text
    assert "There is no MSI" in text


def test_each_condition_is_explained(tmp_path):
    text = report_text(tmp_path / "report", *study({"full": {"clean": 0, "lost_30": 0, "telephone_noise_5dB": 0}}))
    assert "lost 30: 30% of the video frames are missing." in text
    assert "telephone noise 5dB: the sound has passed through a telephone line, and recorded noise is added at" in text


def test_the_confusion_matrix_has_a_colour_scale(tmp_path):
    (tmp_path / "plot.png").write_bytes(plots.confusions({"a": {("б", "п"): 1}, "b": {("б", "п"): 9}}))
    pixels = matplotlib.image.imread(tmp_path / "plot.png")[..., :3]
    coloured = np.ptp(pixels, axis=2) > 0.1
    rightmost = np.flatnonzero(coloured.any(axis=0))[-5]
    assert len(np.unique(pixels[coloured[:, rightmost], rightmost], axis=0)) > 100
