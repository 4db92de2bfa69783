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
    """One run. `rates` and `hypotheses` are by condition."""

    system: str
    seed: int
    rates: dict[str, dict[str, float]]
    hypotheses: dict[str, dict[str, str]]
    parameters: int | None
    real_time_factor: float
    device: str
    tokens: str
    vocabulary_size: int

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        plan, sets = run.plan, run.plan.run.test_sets
        names = [CLEAN, *(name.removeprefix(f"{sets[0]}_") for name in sets[1:])]
        facts = json.loads(read_text(decode_dir(plan) / sets[0] / DECODING))
        texts = [read_table(decode_dir(plan) / name / "text") for name in sets]
        return cls(
            run.system,
            run.seed,
            {name: result.rates for name, result in zip(names, results_of(plan), strict=True)},
            {
                n: {key: normalize(text, plan.corpus.lang) for key, text in t.items()}
                for n, t in zip(names, texts, strict=True)
            },
            facts.get("parameters"),
            facts["real_time_factor"],
            facts.get("device", UNKNOWN),
            plan.model.own_tokens or plan.run.token_type,
            len(Tokenizer(plan.token_dir).tokens),
        )


@dataclass(frozen=True)
class TestSet:
    name: str
    lang: str
    synthetic: bool
    references: dict[str, str]
    speakers: dict[str, str]
    details: dict[str, Speaker]  # by speaker id
    vocabulary: Collection[str]  # of the training text

    @classmethod
    def of(cls, plan: Plan) -> "TestSet":
        data, lang = plan.work.data / plan.run.test_sets[0], plan.corpus.lang
        root = Path(plan.corpus.corpus or plan.work.demo)
        listing = speakers_file(root) if root.is_dir() else None
        speakers = read_table(data / "utt2spk")
        return cls(
            data.name,
            lang,
            results_of(plan)[0].synthetic,
            {key: normalize(text, lang) for key, text in read_table(data / "text").items()},
            speakers,
            read_speakers(listing, {speaker: speaker for speaker in speakers.values()}) if listing else {},
            {word for text in read_table(plan.work.raw / plan.train_set / "text").values() for word in text.split()},
        )

    @cached_property
    def groups(self) -> dict[str, dict[str, list[str]]]:
        """The utterances of each speaker, and of each gender, age and topic where any is known."""
        groups: dict[str, dict[str, list[str]]] = {}
        for key, speaker in sorted(self.speakers.items()):
            for aspect, value in {
                "speaker": speaker,
                **vars(self.details.get(speaker, Speaker())),
            }.items():
                groups.setdefault(aspect, {}).setdefault(value, []).append(key)
        return {aspect: own for aspect, own in groups.items() if aspect == "speaker" or set(own) != {UNKNOWN}}

    def counts(self, hypotheses: dict[str, str], keys: Iterable[str]) -> Counts:
        return Counts.total(align(self.references[k].split(), hypotheses.get(k, "").split()).counts for k in keys)
