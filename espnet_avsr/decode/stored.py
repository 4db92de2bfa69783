"""A model that the recipe trained, in its folder or an opened pack, as a recogniser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from espnet_avsr.decode.ctc import Acoustic, CtcRecogniser
from espnet_avsr.decode.hybrid import HybridRecogniser
from espnet_avsr.decode.options import SearchOptions, WordLm
from espnet_avsr.decode.recogniser import Profile, Recogniser
from espnet_avsr.decode.whisper import WhisperRecogniser
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import Clip
from espnet_avsr.model.avsr import AvsrModel
from espnet_avsr.model.batch import batch_clips
from espnet_avsr.model.build import Model, load_model
from espnet_avsr.model.device import device_for, gains_from_bf16
from espnet_avsr.model.experiment import streams_of
from espnet_avsr.model.precision import halve_towers
from espnet_avsr.model.whisper import Whisper
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer


@dataclass(frozen=True)
class Decoding:
    """All that a worker needs to load a recogniser."""

    folder: Path
    options: SearchOptions
    checkpoint: str | None = None
    neural_lm: Path | None = None
    word_lm: WordLm | None = None
    ngpu: int | None = None
    timed: bool = False

    def load(self) -> Recogniser:
        model, config = load_model(self.folder, self.checkpoint)
        profile, device = profile_of(model, config), device_for(self.ngpu)
        model.to(device)
        if isinstance(model, Whisper):
            return WhisperRecogniser(model, profile, self.options, self.timed)
        if self.options.search == "joint":
            return HybridRecogniser(model, self.options, profile, self._neural_lm(config, device))
        if self.options.precision == "auto" and gains_from_bf16(device):
            halve_towers(model)
        return CtcRecogniser(acoustic_of(model, profile, self.folder), self.options, self.word_lm)

    def _neural_lm(self, config: Mapping[str, Any], device: torch.device) -> Any:
        if self.neural_lm is None:
            return None
        from espnet_avsr.model.language_model import load_lm

        model, own = load_lm(self.neural_lm)
        if own["token_list"] != config["token_list"]:
            raise UserError(f"{shown(self.neural_lm)} has another token list than {shown(self.folder)}")
        return model.lm.to(device)


def profile_of(model: Model, config: Mapping[str, Any]) -> Profile:
    """A branch for a stream that the training data lacked would only add noise, so it gets no input."""
    pixels, parameters = (
        model.video.pixels if model.video else None,
        sum(weight.numel() for weight in model.parameters()),
    )
    facts = (config["roi_size"], config["longest"], config["lang"], parameters)
    return Profile("audio" in streams_of(config), pixels, *facts).without(config.get("untrained_stream"))


def acoustic_of(model: AvsrModel, profile: Profile, folder: Path) -> Acoustic:
    if model.ctc is None:
        raise UserError(f"{shown(folder)} was trained with no CTC head")

    @torch.inference_mode()
    def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
        fused, lengths = model.encode(**batch_clips(clips, next(model.parameters()).device))
        return [row[:n] for row, n in zip(model.ctc.log_softmax(fused).cpu().numpy(), lengths.tolist(), strict=True)]

    split = Tokenizer(folder).split if (folder / BPE_FILE).exists() else None
    return Acoustic(profile, model.token_list, model.blank_id, log_probs, split)
