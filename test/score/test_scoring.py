import csv
import json
import re
import shutil
import subprocess

import editdistance
import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from espnet_avsr.score.metrics import Counts, align, rates
from espnet_avsr.score.sclite import write_report
from espnet_avsr.score.transcripts import Pairs
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import characters

WORDS = st.lists(st.sampled_from(["бір", "екі", "үш", "а"]), max_size=8)


def sclite(folder):
    command = ["sclite"] if shutil.which("sclite") else ["sctk", "sclite"]
    command += ["-r", "ref.trn", "trn", "-h", "hyp.trn", "trn", "-i", "rm", "-e", "utf-8", "-o", "all", "stdout"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def rows(report):
    """The numbers of both summary tables, row by row."""
    found = re.findall(r"^ *\| *([\w/.]+) *\|([\d. ]+)\|([\d. ]+)\|$", report, re.MULTILINE)
    return [(name, [float(number) for number in f"{left} {right}".split()]) for name, left, right in found]


def utterances(report):
    found = re.findall(r"id: \((\S+)\)\nScores: \(#C #S #D #I\) (.*)", report)
    return {key: [int(number) for number in numbers.split()] for key, numbers in found}


@pytest.mark.parametrize("system", ["gemini", "google", "hf", "whisper", "yandex"])
@pytest.mark.parametrize("split", [str.split, characters], ids=["words", "characters"])
def test_reports_agree_with_sclite_on_real_systems(system, split, data, tmp_path):
    with (data / "kk_speech" / "metadata.csv").open(encoding="utf-8-sig", newline="") as file:
        references = {row["audio_id"]: row["transcript_normalized_written"] for row in csv.DictReader(file)}
    (file,) = (data / "kk_speech" / "predictions").glob(f"predictions_{system}_*")
    said = {row["audio_id"]: row["raw_output"] for row in map(json.loads, file.read_text("utf-8").splitlines())}
    speakers = {key: f"spk{number % 3}" for number, key in enumerate(references)}
    write_report(tmp_path, Pairs.of(references, said, normalize).aligned(split), speakers)
    ours, theirs = (tmp_path / "result.txt").read_text("utf-8"), sclite(tmp_path)
    assert len(utterances(ours)) == 31
    assert utterances(ours).keys() == utterances(theirs).keys()
    for key, (hits, subs, dels, ins) in utterances(ours).items():
        c, s, d, i = utterances(theirs)[key]
        assert (hits + subs + dels, hits + subs + ins) == (c + s + d, c + s + i)
        assert subs + dels + ins <= s + d + i  # sclite minimises a weighted cost, so it can only count more
    assert len(rows(ours)) == 14
    for (name, mine), (other, its) in zip(rows(ours)[:7], rows(theirs)[:7], strict=True):
        assert (name, mine[:2], mine[-1]) == (other, pytest.approx(its[:2], abs=0.11), pytest.approx(its[-1], abs=0.11))
        assert mine[6] == pytest.approx(its[6], abs=0.11 if split is str.split else 0.5)


def test_the_report_equals_sclites_where_the_alignment_is_unambiguous(tmp_path):
    texts = {
        "u1": ("a b c d", "a x c d e"),
        "u2": ("one two three", "one three"),
        "u3": ("x y", "x y"),
        "u4": ("q", ""),
    }
    alignments = {key: align(said.split(), heard.split()) for key, (said, heard) in texts.items()}
    write_report(tmp_path, alignments, {"u1": "s1", "u2": "s1", "u3": "s2", "u4": "s2"})
    ours, theirs = (tmp_path / "result.txt").read_text(), sclite(tmp_path)
    assert rows(ours) == rows(theirs) != []
    dumps = [[line.rstrip() for line in text[text.index("DUMP") :].strip().splitlines()] for text in (ours, theirs)]
    assert dumps[0] == dumps[1]


@given(st.lists(st.tuples(WORDS.filter(bool), WORDS), min_size=1, max_size=4))
def test_rates_are_the_edit_distance_and_jiwers(pairs):
    references, hypotheses = ([" ".join(words) for words in side] for side in zip(*pairs, strict=True))
    words = Counts.total(align(*pair).counts for pair in pairs)
    letters = Counts.total(
        align(characters(r), characters(h)).counts for r, h in zip(references, hypotheses, strict=True)
    )
    assert words.errors == sum(editdistance.eval(*pair) for pair in pairs)
    for name, rate in rates(words, letters).items():
        assert rate == pytest.approx(100 * getattr(jiwer, name)(references, hypotheses))


def test_the_command_matches_by_id_and_reports_what_is_missing(cli, tmp_path):
    (tmp_path / "ref").write_text("\ufeffa Бір екі үш\r\n\r\nb төрт (бес)\r\nc алты\r\n", "utf-8")
    (tmp_path / "hyp").write_text("төрт 5 (b)\nбір егі үш ал (a)\nартық (z)\n", "utf-8")
    printed = cli("score", tmp_path / "ref", tmp_path / "hyp", "--json")
    scores = json.loads(printed.out)
    expected = {"wer": 300 / 6, "cer": 800 / 22, "mer": 300 / 7, "wip": 400 / 9, "wil": 500 / 9}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert (scores["missing"], scores["unexpected"]) == (["c"], ["z"])
    assert "counted as deletions: c" in printed.err
    assert "WER 83.33%" in cli("score", tmp_path / "ref", tmp_path / "hyp", "--no_normalize").out


@pytest.mark.parametrize(
    ("reference", "message"),
    [(b"a x\na y\n", "ref:2"), (b"", "no words"), (b"q x\n", "share no id"), ("a бір".encode("cp1251"), "not UTF-8")],
)
def test_the_command_refuses_what_it_cannot_score(reference, message, cli, tmp_path):
    (tmp_path / "ref").write_bytes(reference)
    (tmp_path / "hyp").write_text("a x\n")
    assert message in cli.refused("score", tmp_path / "ref", tmp_path / "hyp")


@pytest.mark.parametrize(
    ("system", "ours", "gap"),
    [("hf", 12.10, 0), ("yandex", 17.39, 0), ("gemini", 28.17, 0.2), ("whisper", 42.16, 0), ("google", 66.73, 0.45)],
)
def test_the_published_scores_of_five_systems(system, ours, gap, data):
    def table(name):
        return list(csv.DictReader((data / "kk_speech" / name).open(encoding="utf-8-sig", newline="")))

    def counts(row, column, clean):
        return align(clean(row[f"transcript_{column}"]).split(), clean(said[row["audio_id"]]).split()).counts

    def wer(each):
        return 100 * sum(one.errors for one in each) / sum(one.reference for one in each)

    def without_hyphens(text):
        return normalize(re.sub(r"(?<=[^\W\d])-(?=\w)", "", text))

    (file,) = (data / "kk_speech" / "predictions").glob(f"predictions_{system}_*")
    said = {row["audio_id"]: row["raw_output"] for row in map(json.loads, file.read_text("utf-8").splitlines())}
    assert wer([counts(row, "normalized_written", normalize) for row in table("metadata.csv")]) == pytest.approx(
        ours, abs=0.005
    )
    both = [
        [counts(row, column, without_hyphens) for column in ("normalized_written", "verbatim")]
        for row in table("metadata.csv")
    ]
    published = next(row for row in table("published_scores.csv") if row["service"].startswith(system))
    theirs = wer([min(pair, key=lambda one: one.errors / one.reference) for pair in both])
    assert theirs == pytest.approx(100 * float(published["wer_best_micro"]), abs=gap + 0.005)
