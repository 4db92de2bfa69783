"""A study's report: the paper's Tables 4 to 8, and results by speaker."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet_avsr.augment.conditions import parse_set
from espnet_avsr.experiment import plots
from espnet_avsr.experiment.design import Design
from espnet_avsr.experiment.document import Plot, Section, write_document
from espnet_avsr.experiment.error_sections import by_group, kinds_of_error
from espnet_avsr.experiment.outcomes import CLEAN, Outcome, TestSet
from espnet_avsr.io.files import atomic_folder
from espnet_avsr.io.progress import counted
from espnet_avsr.io.table_formats import Cell, Number, Table
from espnet_avsr.score.metrics import degradation, synergy
from espnet_avsr.score.significance import RESAMPLES, compare


class Report:
    def __init__(self, design: Design, test: TestSet, outcomes: Sequence[Outcome]) -> None:
        self._design, self._test, self._outcomes = design, test, outcomes
        self._runs = {name: runs for name in design.systems if (runs := [o for o in outcomes if o.system == name])}
        self._pair = [name for name in dict.fromkeys([design.baseline, design.proposed]) if name and name in self._runs]
        self._conditions = list(outcomes[0].rates)
        parsed = {name: parse_set(f"test_{name}")[1] for name in self._conditions}
        levels = {name: own[0].level for name, own in parsed.items() if [c.kind for c in own] == ["babble"]}
        self._babble = dict(sorted(levels.items(), key=lambda item: -item[1]))
        # The paper's ΔWER is at 0 dB.
        self._noisy = sorted(self._babble, key=lambda name: abs(self._babble[name]))[:1]

    def write(self, folder: Path, notes: Sequence[str]) -> None:
        sections = [self._summary(notes), self._errors(), self._information(), *self._significance(), *self._noise()]
        pair = {self._design.title(name): self._runs[name] for name in self._pair or list(self._runs)[:1]}
        sections += [kinds_of_error(pair, self._test, each, self._label(each)) for each in (CLEAN, *self._noisy)]
        sections += [*self._tokens(), *by_group(pair, self._test)]
        rows: list[list[Cell]] = [
            [run.system, str(run.seed), condition, *(Number([rate]) for rate in rates.values())]
            for run in self._outcomes
            for condition, rates in run.rates.items()
        ]
        with atomic_folder(folder) as partial:
            write_document(partial, sections)
            Table(["system", "seed", "condition", *self._outcomes[0].rates[CLEAN]], rows).write_csv(
                partial / "runs.csv"
            )

    def _rate(self, system: str, name: str = "wer", condition: str = CLEAN) -> Number:
        return Number([run.rates[condition][name] for run in self._runs[system]])

    def _label(self, condition: str) -> str:
        level = self._babble.get(condition)
        return condition.replace("_", " ") if level is None else f"{level:+g} dB".replace("+0 ", "0 ").replace("-", "−")

    def _summary(self, notes: Sequence[str]) -> Section:
        test, words = self._test, sum(len(text.split()) for text in self._test.references.values())
        size = f"{counted(len(test.references), 'utterance')} and {counted(words, 'word')}"
        lines = [
            f"The set {test.name} has {size}, of {counted(len(test.groups['speaker']), 'speaker')}. Rates are in "
            "percent; with several seeds, each is their mean ± standard deviation."
        ]
        if test.synthetic:
            lines.append("This is the synthetic demo, so the figures say nothing about real speech.")
        return Section(f"Study: {self._design.name}", [*lines, *notes])

    def _errors(self) -> Section:
        devices: dict[str, list[str]] = {}
        rows: list[list[Cell]] = []
        for name, runs in self._runs.items():
            devices.setdefault(runs[0].device, []).append(title := self._design.title(name))
            size = Number([runs[0].parameters / 1e6]) if runs[0].parameters else None
            speed = Number([min(run.real_time_factor for run in runs)], ".3f")
            rows.append([title, Number([len(runs)], ".0f"), self._rate(name, "cer"), self._rate(name), size, speed])
        where = "; ".join(
            f"{device}{f' ({", ".join(titles)})' * (len(devices) > 1)}" for device, titles in devices.items()
        )
        table = Table(["System", "Seeds", "CER", "WER", "Parameters, M", "RTF"], rows, name="errors")
        return Section(
            "Error rates", [table, f"The real-time factor is the best seed's, from stored clips, on {where}."]
        )

    def _information(self) -> Section:
        single = [name for name in (self._design.audio_only, self._design.video_only) if name in self._runs]

        def index(system: str, rate: str) -> Cell:
            value = synergy(*(self._rate(name, rate).mean for name in (*single, system))) if len(single) == 2 else None
            return None if value is None else Number([value])

        rows = [
            [
                self._design.title(s),
                *(self._rate(s, r) for r in ("mer", "wip", "wil")),
                index(s, "cer"),
                index(s, "wer"),
            ]
            for s in self._runs
        ]
        note = "MSI is the share of the better single stream's mean error rate that a system removes."
        table = Table(["System", "MER", "WIP", "WIL", "MSI-CER", "MSI-WER"], rows, name="information")
        return Section("Information kept, and synergy", [table, note])

    def _significance(self) -> Iterator[Section]:
        by, test = self._design.bootstrap, self._test
        speakers = test.speakers if by == "speaker" else None
        if len(test.groups["speaker"] if speakers else test.references) < 2:
            yield Section("Significance", [f"There is none to test: a bootstrap needs at least two {by}s."])
            return
        note = (
            f"A two-sided paired bootstrap of {RESAMPLES:,} resamples by {by}, with each utterance's word errors "
            "averaged over the seeds. It covers the choice of test data, not of seeds, and is not corrected for the "
            "number of tests."
        )
        for other in self._pair if len(self._runs) > 1 else ():
            header, rows = ["System"], {s: list[Cell]([self._design.title(s)]) for s in self._runs if s != other}
            for condition in (CLEAN, *self._noisy):
                header += [f"WER difference, {self._label(condition)}", "95% from", "to", "p"]
                for system, row in rows.items():
                    a, b = ([run.hypotheses[condition] for run in self._runs[name]] for name in (other, system))
                    found = compare(test.references, a, b, speakers=speakers)
                    row += [Number([value], "+.2f") for value in (found.difference, *found.interval)]
                    row.append(Number([found.p_value], ".4f"))
            table = Table(
                header,
                [*rows.values()],
                name="against_baseline" if other == self._design.baseline else "against_proposed",
            )
            yield Section(f"Against {self._design.title(other)}", [table, *[note] * (other == self._pair[0])])

    def _noise(self) -> Iterator[Section]:
        def by_condition(conditions: Sequence[str]) -> dict[str, list[Number]]:
            return {self._design.title(s): [self._rate(s, "wer", each) for each in conditions] for s in self._runs}

        if self._babble:
            labels, rates = [*map(self._label, [CLEAN, *self._babble])], by_condition([CLEAN, *self._babble])
            rows: list[list[Cell]] = [
                [title, *own, Number([degradation(own[0].mean, self._rate(s, "wer", self._noisy[0]).mean)], "+.2f")]
                for s, (title, own) in zip(self._runs, rates.items(), strict=True)
            ]
            table = Table(["System", *labels, f"ΔWER at {self._label(self._noisy[0])}"], rows, name="babble")
            png = plots.wer_against_snr(labels, rates, self._design.title(self._pair[-1]) if self._pair else None)
            yield Section("WER in babble", [table, Plot("wer_against_snr", "WER against SNR", png)])
        if others := [name for name in self._conditions[1:] if name not in self._babble]:
            rows = [[title, *own] for title, own in by_condition(others).items()]
            yield Section(
                "WER in other conditions", [Table(["System", *map(self._label, others)], rows, name="conditions")]
            )

    def _tokens(self) -> Iterator[Section]:
        subword, rows = [name for name, runs in self._runs.items() if runs[0].tokens == "bpe"], list[list[Cell]]()
        for name in dict.fromkeys([*self._pair[-1:], *subword]) if subword else ():
            run, rates = self._runs[name][0], (self._rate(name, "cer"), self._rate(name))
            rows.append([self._design.title(name), run.tokens, Number([run.vocabulary_size], ".0f"), *rates])
        if rows:
            table = Table(["System", "Tokens", "Size", "CER", "WER"], rows, name="tokens")
            yield Section("Characters against subwords", [table])
