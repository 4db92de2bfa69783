"""A study's config file: its systems, seeds and test conditions."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from espnet_avsr.augment.conditions import EXAMPLES, parse_set
from espnet_avsr.config.construct import construct
from espnet_avsr.config.files import find_config, load_config
from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import shown

# What systems may differ in. The other options decide the data, which is the same for all.
_SYSTEM_KEYS = (
    "title",
    "asr_config",
    "asr_args",
    "token_type",
    "nbpe",
    "bpemode",
    "pretrained_model",
    "inference_config",
    "inference_args",
    "use_lm",
    "lm_config",
    "lm_args",
    "use_ngram",
)
_SEED_STEP = 1000  # ESPnet seeds each epoch with seed + epoch, so neighbouring seeds would share their shuffles


@dataclass(frozen=True)
class Design:
    """`systems` and `options` hold options of `run`. The last four keys name systems."""

    name: str
    systems: dict[str, dict[str, Any] | None]
    seeds: tuple[int, ...] = (0,)
    options: dict[str, Any] = field(default_factory=dict)
    conditions: tuple[str, ...] = ()
    bootstrap: Literal["utterance", "speaker"] = "utterance"
    baseline: str | None = None  # the other systems are tested against it
    proposed: str | None = None  # they are tested against this too, and its errors are analysed
    audio_only: str | None = None  # for the synergy index
    video_only: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Design":
        file = find_config(path)
        design = construct(cls, load_config(file), shown(file), name=file.stem)
        systems = {name: dict(options) for name, options in design.systems.items() if options is not None}
        if not systems or not design.seeds or len(set(design.seeds)) < len(design.seeds):
            raise UserError(f"{shown(file)} needs at least one system and one seed, and no seed twice")
        for name, options in systems.items():
            if unknown := sorted(options.keys() - {*_SYSTEM_KEYS}):
                raise UserError(f"unknown config key systems.{name}.{unknown[0]}{suggestion(unknown[0], _SYSTEM_KEYS)}")
            for key in ("asr_config", "inference_config", "lm_config"):
                if key in options and (beside := file.parent / str(options[key])).is_file():
                    options[key] = beside.resolve()
        if len({str(options.get("title", name)) for name, options in systems.items()}) < len(systems):
            raise UserError(f"{shown(file)} gives two systems one title")
        for role in (design.baseline, design.proposed, design.audio_only, design.video_only):
            if role and role not in design.systems:
                raise UserError(f"{shown(file)} has no system {role}{suggestion(role, systems)}")
        for condition in design.conditions:
            if parse_set(f"test_{condition}")[0] != "test":
                raise UserError(f"{shown(file)}: {condition} is not a condition, such as {EXAMPLES}")
        return replace(design, systems=dict(systems))

    def narrowed(self, systems: list[str] | None, seeds: int | None) -> "Design":
        """The study with only these systems and this many seeds. Seeds are added if the file has too few."""
        for name in systems or ():
            if name not in self.systems:
                raise UserError(f"--systems: there is no system {name}{suggestion(name, self.systems)}")
        more_seeds = (max(self.seeds) + _SEED_STEP * n for n in range(1, seeds or 0))
        kept = {name: options for name, options in self.systems.items() if not systems or name in systems}
        return replace(self, systems=kept, seeds=(*self.seeds, *more_seeds)[:seeds])

    def title(self, system: str) -> str:
        return str((self.systems[system] or {}).get("title", system))
