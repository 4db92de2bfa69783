"""A test set as stage 12 reads it: stored clips, and the corruptions that its name asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest, file_state
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.recipe.erased import HEARD_NOISE, Marks
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan

if TYPE_CHECKING:
    from espnet_avsr.augment.corruption import Corruption

type Item = tuple[Utterance, tuple["Corruption", ...]]


@dataclass(frozen=True)
class HeldOut:
    plan: Plan
    name: str

    @property
    def base(self) -> str:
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
        """What its corruptions depend on besides its name; nothing for a clean set."""
        if not self._kinds:
            return []
        files = [(file.name, file_state(file)) for kind in ("noise", "reverb") for file in self.recordings(kind)]
        return [self.plan.run.noise_seed, files, [content_digest(folder / DATA_DIGEST) for folder in self._voices()]]

    def items(self) -> list[Item]:
        """The utterances, longest first."""
        from espnet_avsr.augment.corruption import NoisePool

        plan, conditions = self.plan, self.plan.made_from(self.name)[1]
        self.check_noise_is_new()
        voices = [u for folder in self._voices() for u in read_data_dir(folder, plan.work.root)]
        pool = NoisePool(voices, self.recordings("noise"), self.recordings("reverb"))
        utterances = sorted(read_data_dir(plan.work.raw / self.base, plan.work.root), key=lambda u: -(u.seconds or 0))
        return [(u, tuple(pool.draw_for_test(u, each, plan.run.noise_seed) for each in conditions)) for u in utterances]

    def check_noise_is_new(self, trained: bool = True) -> None:
        if not (tested := self.recordings("noise")):
            return
        heard = Marks(self.plan.asr_dir / HEARD_NOISE).read() if trained else set()
        heard = heard or set(map(content_digest, self.plan.training_noise()))
        if both := [file for file in tested if heard and content_digest(file) in heard]:
            fix = "give --noise_folder other recordings than augment_conf.noise_folder has"
            raise UserError(f"training hears {shown(both[0])}, so it cannot be a test's noise: {fix}")

    def _voices(self) -> list[Path]:
        """Babble is made of held-out speech, which training has not heard: the valid set's and this one's own."""
        names = dict.fromkeys([self.plan.run.valid_set, self.base]) if self._kinds & {"babble", "overlap"} else ()
        return [self.plan.work.raw / name for name in names]
