"""A test set as stage 12 reads it: stored clips, and the corruptions that its name asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.recipe.erased import HEARD_NOISE, Marks
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan

if TYPE_CHECKING:
    from espnet_avsr.augment.corruption import Corruption
    from espnet_avsr.media.clip import Clip


@dataclass(frozen=True)
class Item:
    utterance: Utterance
    corruptions: tuple["Corruption", ...]

    def corrupt(self, clip: "Clip") -> "Clip":
        for corruption in self.corruptions:
            clip = corruption.apply(clip)
        return clip


@dataclass(frozen=True)
class HeldOut:
    plan: Plan
    name: str

    @property
    def base(self) -> str:
        """The data dir that it is made from."""
        return self.plan.made_from(self.name)[0]

    @property
    def _kinds(self) -> set[str]:
        return {condition.kind for condition in self.plan.made_from(self.name)[1]}

    def recordings(self, kind: str) -> list[Path]:
        """The files of `noise` or `reverb`, if this set needs them."""
        if kind not in self._kinds:
            return []
        from espnet_avsr.augment.noise import noise_files

        option, folder = {
            "noise": ("--noise_folder", self.plan.run.noise_folder),
            "reverb": ("--rir_folder", self.plan.run.rir_folder),
        }[kind]
        if folder is None:
            raise UserError(f"the set {self.name} needs recordings: give {option} DIR")
        return noise_files(folder, option)

    def corruption_identity(self) -> list[object]:
        """What its corruptions depend on besides its name. Nothing for a clean set."""
        if not self._kinds:
            return []
        recordings = [remembered_digest(file) for kind in ("noise", "reverb") for file in self.recordings(kind)]
        voices = [content_digest(folder / DATA_DIGEST) for folder in self._voice_sets()]
        return [self.plan.run.noise_seed, recordings, voices]

    def items(self) -> list[Item]:
        """The utterances, longest first."""
        from espnet_avsr.augment.corruption import NoisePool

        plan = self.plan
        self.refuse_training_noise(Marks(plan.asr_dir / HEARD_NOISE).read())
        voices = [voice for folder in self._voice_sets() for voice in read_data_dir(folder, plan.work.root)]
        pool = NoisePool(voices, self.recordings("noise"), self.recordings("reverb"))
        conditions = plan.made_from(self.name)[1]
        utterances = read_data_dir(plan.work.raw / self.base, plan.work.root)
        return [
            Item(utterance, tuple(pool.draw_for_test(utterance, each, plan.run.noise_seed) for each in conditions))
            for utterance in sorted(utterances, key=lambda utterance: -(utterance.seconds or 0))
        ]

    def refuse_training_noise(self, training_digests: set[str]) -> None:
        for file in self.recordings("noise"):
            if remembered_digest(file) in training_digests:
                fix = "give --noise_folder other recordings than augment_conf.noise_folder has"
                raise UserError(f"{shown(file)} is also noise for training, so it cannot be a test's noise: {fix}")

    def _voice_sets(self) -> list[Path]:
        """Babble is made of held-out speech: that of the valid set, and of this set itself."""
        if not self._kinds & {"babble", "overlap"}:
            return []
        names = [self.plan.run.valid_set, self.base] if self.plan.has_valid_set else [self.base]
        return [self.plan.work.raw / name for name in dict.fromkeys(names)]
