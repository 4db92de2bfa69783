"""A study's report: the answer, then the paper's Tables 4 to 8, and results by speaker."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.experiment import plots
from espnet_avsr.experiment.answer import answer, details
from espnet_avsr.experiment.design import Design
from espnet_avsr.experiment.document import Paragraph, Plot, Section, write_document
from espnet_avsr.experiment.error_sections import by_group, kinds_of_error
from espnet_avsr.experiment.findings import (
    SIGNIFICANCE_LEVEL,
    SIGNIFICANT_MARK,
    Findings,
    is_significant,
    with_best_in_bold,
)
from espnet_avsr.experiment.outcomes import CLEAN, Outcome, TestSet
from espnet_avsr.io.files import shown
from espnet_avsr.io.ownership import may_replace, move_to_backup, owned_folder
from espnet_avsr.io.progress import counted
from espnet_avsr.io.table_formats import Cell, Number, Table
from espnet_avsr.score.metrics import degradation, synergy
from espnet_avsr.score.significance import RESAMPLES

_WER = "WER, the word error rate, is the wrong, missing and extra words as a share of the words spoken."
_CER = "CER is the same over characters."
_CORRUPTIONS = {
    "babble": "other voices are added at {:g} dB SNR",
    "overlap": "one other voice is added at {:g} dB SNR",
    "noise": "recorded noise is added at {:g} dB SNR",
    "reverb": "the sound has the echo of a measured room",
    "room": "the sound has the echo of a simulated room, with an RT60 of {:g} s",
    "telephone": "the sound has passed through a telephone line",
    "covered": "the mouth is covered in {:g}% of the video frames",
    "lost": "{:g}% of the video frames are missing",
}


class Report:
    def __init__(self, design: Design, test_set: TestSet, outcomes: Sequence[Outcome]) -> None:
        self._design = design
        self._findings = Findings(design, test_set, outcomes)

    def write(self, folder: Path, notes: Sequence[str]) -> None:
        """`notes` say which runs and conditions are missing, and why."""
        findings = self._findings
        sections = [
            self._summary(notes),
            self._error_rates(),
            *self._babble(),
            *self._other_conditions(),
            *self._significance(),
            self._information(),
            *self._tokens(),
            *(kinds_of_error(findings, condition) for condition in self._main_conditions()),
            *by_group(findings),
        ]
        if not may_replace(folder):
            print(f"{shown(folder)} may have been changed by hand, and is now {shown(move_to_backup(folder))}")
        with owned_folder(folder) as partial:
            write_document(partial, sections)
            self._every_run().write_csv(partial / "runs.csv")

    def _main_conditions(self) -> list[str]:
        noise = self._findings.main_noise
        return [CLEAN, noise] if noise else [CLEAN]

    def _table_by_system(self, name: str, columns: Mapping[str, Sequence[Cell]]) -> Table:
        titles = [self._design.title(system) for system in self._findings.runs]
        return Table(["System", *columns], list(zip(titles, *columns.values(), strict=True)), name=name)

    def _legend(self, metrics: str) -> Paragraph:
        """For a table of error rates: what its metrics and its marks mean."""
        sentences = [metrics, "Lower is better, and the best is in bold."]
        if not self._findings.why_untested():
            reference = self._design.title(self._findings.reference)
            sentences.append(f"{SIGNIFICANT_MARK} differs significantly from {reference} (p < {SIGNIFICANCE_LEVEL}).")
        return Paragraph(" ".join(sentences), "legend")

    def _summary(self, notes: Sequence[str]) -> Section:
        test_set = self._findings.test_set
        parts = [Paragraph(answer(self._findings), "answer")]
        if sentences := details(self._findings):
            parts.append(Paragraph(" ".join(sentences)))
        if test_set.synthetic:
            demo = "This is the synthetic demo, so the figures say nothing about real speech."
            parts.append(Paragraph(demo, "warning"))
        parts += [Paragraph(note, "warning") for note in notes]
        utterances = counted(len(test_set.references), "utterance")
        words = counted(sum(len(text.split()) for text in test_set.references.values()), "word")
        speakers = counted(len(test_set.groups["speaker"]), "speaker")
        parts.append(
            Paragraph(
                f"The set {test_set.name} has {utterances} and {words}, of {speakers}. {_WER} Rates are in percent, "
                "and their differences in points. With several seeds, a rate is their mean ± standard deviation.",
                "legend",
            )
        )
        return Section(f"Study: {self._design.name}", parts)

    def _error_rates(self) -> Section:
        all_runs = self._findings.runs.values()
        columns: dict[str, Sequence[Cell]] = {
            "Seeds": [len(runs) for runs in all_runs],
            "CER": self._findings.marked_rates("cer"),
            "WER": self._findings.marked_rates("wer"),
            "Parameters, M": [runs[0].parameters / 1e6 if runs[0].parameters else None for runs in all_runs],
            "RTF": [Number([min(run.real_time_factor for run in runs)], ".3f") for runs in all_runs],
        }
        speed = (
            "Parameters are in millions. RTF, the real-time factor, is the seconds of decoding for a second of speech: "
            f"the fastest seed's, from stored clips, on {self._devices()}."
        )
        table = self._table_by_system("errors", columns)
        return Section("Error rates", [table, self._legend(f"{_WER} {_CER}"), Paragraph(speed, "legend")])

    def _devices(self) -> str:
        titles_by_device: dict[str, list[str]] = {}
        for system, runs in self._findings.runs.items():
            titles_by_device.setdefault(runs[0].device, []).append(self._design.title(system))
        if len(titles_by_device) == 1:
            return next(iter(titles_by_device))
        return "; ".join(f"{device} ({', '.join(titles)})" for device, titles in titles_by_device.items())

    def _babble(self) -> Iterator[Section]:
        findings = self._findings
        if not (noise := findings.main_noise):
            return
        conditions = [CLEAN, *findings.babble_snrs]
        columns = {findings.label(condition): findings.marked_rates("wer", condition) for condition in conditions}
        rises = [
            Number([degradation(findings.rate(system).mean, findings.rate(system, "wer", noise).mean)], "+.2f")
            for system in findings.runs
        ]
        columns[f"ΔWER at {findings.label(noise)}"] = with_best_in_bold(rises)
        metrics = (
            "WER with other voices mixed into the sound. Each column is a signal-to-noise ratio (SNR): at 0 dB the "
            "voices are as loud as the speaker, and below it louder. ΔWER is the rise from clean speech, in points."
        )
        curves = {
            self._design.title(system): [findings.rate(system, "wer", condition) for condition in conditions]
            for system in findings.runs
        }
        emphasised = self._design.title(findings.main_systems[-1])
        png = plots.wer_against_snr([findings.label(condition) for condition in conditions], curves, emphasised)
        table = self._table_by_system("babble", columns)
        yield Section("WER in babble", [table, self._legend(metrics), Plot("wer_against_snr", "WER against SNR", png)])

    def _other_conditions(self) -> Iterator[Section]:
        findings = self._findings
        conditions = [name for name in findings.corrupted_conditions if name not in findings.babble_snrs]
        if not conditions:
            return
        columns = {findings.label(condition): findings.marked_rates("wer", condition) for condition in conditions}
        meanings = [f"{findings.label(condition)}: {_describe_condition(condition)}." for condition in conditions]
        legend = self._legend(" ".join(["WER on the same test set, corrupted.", *meanings]))
        yield Section("WER in other conditions", [self._table_by_system("conditions", columns), legend])

    def _significance(self) -> Iterator[Section]:
        findings = self._findings
        if reason := findings.why_untested():
            yield Section("Significance", [Paragraph(f"There is no test, because {reason}.")])
            return
        for other in findings.main_systems:
            legend = (
                f"Each system's WER less that of {self._design.title(other)}, in points, so below zero is better. "
                "The next two columns are the 95% confidence interval of that difference. p is the chance of so large "
                f"a difference between equally good systems, and {SIGNIFICANT_MARK} marks p < {SIGNIFICANCE_LEVEL}."
            )
            parts: list[Paragraph | Table] = [self._differences_from(other), Paragraph(legend, "legend")]
            if other == findings.reference:
                parts.append(Paragraph(" ".join(self._about_the_test())))
            yield Section(f"Against {self._design.title(other)}", parts)

    def _about_the_test(self) -> Iterator[str]:
        baseline = self._design.baseline
        if baseline is None:
            yield "The study names no baseline, so the systems are tested against the best."
        elif baseline not in self._findings.runs:
            yield f"The baseline, {baseline}, has no results, so the systems are tested against the best."
        yield (
            f"The test is a two-sided paired bootstrap of {RESAMPLES:,} resamples by {self._design.bootstrap}, with "
            "each utterance's errors averaged over the seeds. It covers the choice of test data, not of seeds, and is "
            "not corrected for the number of tests."
        )
        if reason := self._findings.why_never_significant():
            yield f"No difference can be significant: {reason}."

    def _differences_from(self, other: str) -> Table:
        header = ["System"]
        for condition in self._main_conditions():
            header += [f"WER difference, {self._findings.label(condition)}", "95% from", "to", "p"]
        rows = []
        for system in self._findings.runs:
            if system == other:
                continue
            row: list[Cell] = [self._design.title(system)]
            for condition in self._main_conditions():
                comparison = self._findings.compare(other, system, condition)
                assert comparison is not None
                mark = SIGNIFICANT_MARK if is_significant(comparison) else ""
                row.append(Number([comparison.difference], "+.2f", footnote=mark))
                row += [Number([bound], "+.2f") for bound in comparison.interval]
                row.append(Number([comparison.p_value], ".4f"))
            rows.append(row)
        names = {self._design.proposed: "against_proposed", self._design.baseline: "against_baseline"}
        return Table(header, rows, name=names.get(other, "against_best"))

    def _information(self) -> Section:
        findings = self._findings
        columns = {}
        for metric in ("mer", "wip", "wil"):
            rates = [findings.rate(system, metric) for system in findings.runs]
            columns[metric.upper()] = with_best_in_bold(rates, higher_is_better=metric == "wip")
        for metric in ("cer", "wer"):
            indices = [self._synergy(system, metric) for system in findings.runs]
            columns[f"MSI-{metric.upper()}"] = with_best_in_bold(indices, higher_is_better=True)
        legend = (
            "MER, the match error rate, is the errors as a share of the errors and correct words together. WIP, the "
            "word information preserved, is the share of spoken words that are recognised times the share of "
            "recognised words that are right. WIL, the word information lost, is 100 less WIP. MSI, the multimodal "
            "synergy index, is the share of the better single stream's CER or WER that a system removes. Higher is "
            "better for WIP and MSI, and lower for MER and WIL. The best is in bold."
        )
        parts: list[Paragraph | Table] = [self._table_by_system("information", columns), Paragraph(legend, "legend")]
        if not self._single_stream_systems():
            parts.append(Paragraph("There is no MSI: it needs results of an audio_only and a video_only system."))
        elif None in (*columns["MSI-CER"], *columns["MSI-WER"]):
            parts.append(Paragraph("There is no MSI where a single stream makes no error."))
        return Section("Information kept, and synergy", parts)

    def _single_stream_systems(self) -> tuple[str, str] | None:
        audio, video = self._design.audio_only, self._design.video_only
        if audio and video and audio in self._findings.runs and video in self._findings.runs:
            return audio, video
        return None

    def _synergy(self, system: str, metric: str) -> Number | None:
        if not (single_streams := self._single_stream_systems()):
            return None
        audio, video, fused = (self._findings.rate(name, metric).mean for name in (*single_streams, system))
        index = synergy(audio, video, fused)
        return None if index is None else Number([index])

    def _tokens(self) -> Iterator[Section]:
        findings = self._findings
        subword_systems = [system for system, runs in findings.runs.items() if runs[0].tokens == "bpe"]
        if not subword_systems:
            return
        systems = list(dict.fromkeys([findings.main_systems[-1], *subword_systems]))
        cers = with_best_in_bold([findings.rate(system, "cer") for system in systems])
        wers = with_best_in_bold([findings.rate(system, "wer") for system in systems])
        rows: list[list[Cell]] = []
        for system, cer, wer in zip(systems, cers, wers, strict=True):
            run = findings.runs[system][0]
            rows.append([self._design.title(system), run.tokens, run.vocabulary_size, cer, wer])
        legend = (
            "A system writes characters (char) or subwords (bpe), and Size is how many different ones it has. CER and "
            "WER are the character and word error rates. The lowest is in bold."
        )
        table = Table(["System", "Tokens", "Size", "CER", "WER"], rows, name="tokens")
        yield Section("Characters against subwords", [table, Paragraph(legend, "legend")])

    def _every_run(self) -> Table:
        outcomes = [run for runs in self._findings.runs.values() for run in runs]
        rows: list[list[Cell]] = [
            [run.system, run.seed, condition, *rates.values()]
            for run in outcomes
            for condition, rates in run.rates.items()
        ]
        return Table(["system", "seed", "condition", *outcomes[0].rates[CLEAN]], rows)


def _describe_condition(condition: str) -> str:
    _, corruptions = parse_set(f"test_{condition}")
    return ", and ".join(_CORRUPTIONS[corruption.kind].format(corruption.level) for corruption in corruptions)
