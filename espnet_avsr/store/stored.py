"""A model that the recipe trained, in its folder or an opened pack, as a recogniser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.clip import Clip
from espnet_avsr.models.hybrid import HybridModel
from espnet_avsr.models.whisper import Whisper
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.precision import cast_to_bf16
from espnet_avsr.runtime.device import device_for, gains_from_bf16
from espnet_avsr.search.ctc import AcousticModel, CtcSearch
from espnet_avsr.search.interface import ModelInfo, Search
from espnet_avsr.search.joint import JointSearch
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.whisper import WhisperSearch
from espnet_avsr.store.build import Model, load_model
from espnet_avsr.store.folder import streams_of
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

    def load(self) -> Search:
        model, config = load_model(self.folder, self.checkpoint)
        info, device = info_of(model, config), device_for(self.ngpu)
        model.to(device)
        if isinstance(model, Whisper):
            return WhisperSearch(model, info, self.options, self.timed)
        if self.options.search == "joint":
            return JointSearch(model, self.options, info, self._neural_lm(config, device))
        if self.options.precision == "auto" and gains_from_bf16(device):
            cast_to_bf16(model)
        return CtcSearch(acoustic_of(model, info, self.folder), self.options, self.word_lm)

    def _neural_lm(self, config: Mapping[str, Any], device: torch.device) -> Any:
        if self.neural_lm is None:
            return None
        from espnet_avsr.store.language_model import load_lm

        model, own = load_lm(self.neural_lm)
        if own["token_list"] != config["token_list"]:
            raise UserError(f"{shown(self.neural_lm)} has another token list than {shown(self.folder)}")
        return model.lm.to(device)


def info_of(model: Model, config: Mapping[str, Any]) -> ModelInfo:
    """A branch for a stream that the training data lacked would only add noise, so it gets no input."""
    pixels, parameters = (
        model.video.pixels if model.video else None,
        sum(weight.numel() for weight in model.parameters()),
    )
    facts = (config["roi_size"], config["longest"], config["lang"], parameters)
    return ModelInfo("audio" in streams_of(config), pixels, *facts).without(config.get("untrained_stream"))


def acoustic_of(model: HybridModel, info: ModelInfo, folder: Path) -> AcousticModel:
    if model.ctc is None:
        raise UserError(f"{shown(folder)} was trained with no CTC head")

    @torch.inference_mode()
    def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
        fused, lengths = model.encode(**batch_clips(clips, next(model.parameters()).device))
        return [row[:n] for row, n in zip(model.ctc.log_softmax(fused).cpu().numpy(), lengths.tolist(), strict=True)]

    split = Tokenizer(folder).split if (folder / BPE_FILE).exists() else None
    return AcousticModel(info, model.token_list, model.blank_id, log_probs, split)
