"""What a study's runs recognised, and what they were tested on."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from espnet_avsr.corpus.speakers import UNKNOWN, Speaker, read_speakers, speakers_file
from espnet_avsr.experiment.study import Run
from espnet_avsr.io.files import read_text
from espnet_avsr.io.tables import read_table
from espnet_avsr.recipe.decode_stage import DECODING, decode_dir
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.score_stage import results_of
from espnet_avsr.score.metrics import Counts, align
from espnet_avsr.text.normalize import normalize
from espnet_avsr.text.tokens import Tokenizer

CLEAN = "clean"


@dataclass(frozen=True)
class Outcome:
    """The results of one run: one system with one seed."""

    system: str
    seed: int
    rates: dict[str, dict[str, float]]  # by condition, then by metric
    hypotheses: dict[str, dict[str, str]]  # by condition, then by utterance; normalised
    parameters: int | None
    real_time_factor: float
    device: str
    tokens: str  # their kind, such as "char" or "bpe"
    vocabulary_size: int

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        plan = run.plan
        clean_set = plan.run.test_sets[0]
        rates = {}
        hypotheses = {}
        for name, result in zip(plan.run.test_sets, results_of(plan), strict=True):
            condition = CLEAN if name == clean_set else name.removeprefix(f"{clean_set}_")
            rates[condition] = result.rates
            hypotheses[condition] = _read_normalised(decode_dir(plan) / name / "text", plan.corpus.lang)
        decoding = json.loads(read_text(decode_dir(plan) / clean_set / DECODING))
        return cls(
            system=run.system,
            seed=run.seed,
            rates=rates,
            hypotheses=hypotheses,
            parameters=decoding.get("parameters"),
            real_time_factor=decoding["real_time_factor"],
            device=decoding.get("device", UNKNOWN),
            tokens=plan.model.own_tokens or plan.run.token_type,
            vocabulary_size=len(Tokenizer(plan.token_dir).tokens),
        )


@dataclass(frozen=True)
class TestSet:
    """The study's clean test set."""

    name: str
    lang: str
    synthetic: bool
    references: dict[str, str]  # by utterance; normalised
    speakers: dict[str, str]  # by utterance
    details: dict[str, Speaker]  # by speaker
    vocabulary: Collection[str]  # of the training text

    @classmethod
    def of(cls, plan: Plan) -> "TestSet":
        data_dir = plan.work.data / plan.run.test_sets[0]
        corpus = Path(plan.corpus.corpus or plan.work.demo)
        listing = speakers_file(corpus) if corpus.is_dir() else None
        speakers = read_table(data_dir / "utt2spk")
        training_texts = read_table(plan.work.raw / plan.train_set / "text").values()
        return cls(
            name=data_dir.name,
            lang=plan.corpus.lang,
            synthetic=results_of(plan)[0].synthetic,
            references=_read_normalised(data_dir / "text", plan.corpus.lang),
            speakers=speakers,
            details=read_speakers(listing, {speaker: speaker for speaker in speakers.values()}) if listing else {},
            vocabulary={word for text in training_texts for word in text.split()},
        )

    @cached_property
    def groups(self) -> dict[str, dict[str, list[str]]]:
        """Utterance ids by aspect and value, such as ["gender"]["female"]. An aspect known of nobody is left out."""
        groups: dict[str, dict[str, list[str]]] = {}
        for key, speaker in sorted(self.speakers.items()):
            aspects = {"speaker": speaker, **vars(self.details.get(speaker, Speaker()))}
            for aspect, value in aspects.items():
                groups.setdefault(aspect, {}).setdefault(value, []).append(key)
        return {aspect: values for aspect, values in groups.items() if aspect == "speaker" or set(values) != {UNKNOWN}}

    def counts(self, hypotheses: dict[str, str], keys: Iterable[str]) -> Counts:
        """The word errors in these utterances."""
        alignments = (align(self.references[key].split(), hypotheses.get(key, "").split()) for key in keys)
        return Counts.total(alignment.counts for alignment in alignments)


def _read_normalised(path: Path, lang: str) -> dict[str, str]:
    return {key: normalize(text, lang) for key, text in read_table(path).items()}
