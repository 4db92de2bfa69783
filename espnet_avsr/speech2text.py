"""ESPnet's `Speech2Text`, with lip crops as a second input."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
import torch
from espnet2.bin import asr_inference

import espnet_avsr.plugin  # noqa: F401
from espnet_avsr.config.files import write_yaml
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import resized_crops
from espnet_avsr.models.contract import TrainableModel
from espnet_avsr.nn.batch import batch_clips
from espnet_avsr.nn.checkpoint import load_weights
from espnet_avsr.store.folder import CONFIG, read_config
from espnet_avsr.store.loader import load_model

type Array = np.ndarray | torch.Tensor


class Speech2Text(asr_inference.Speech2Text):
    """It takes ESPnet's arguments, and returns ESPnet's n-best list of (text, tokens, token ids, hypothesis).

    The defaults are those of stage 12: `beam_size=10`, `ctc_weight=0.3`, `lm_weight=0.3`, and exact CTC scores.
    """

    def __init__(
        self, asr_train_config: str | Path | None = None, asr_model_file: str | Path | None = None, **options: Any
    ) -> None:
        if asr_model_file is None:
            raise UserError("Speech2Text needs asr_model_file, such as exp/asr_<tag>/valid.loss.ave.pth")
        config_file = Path(asr_train_config or Path(asr_model_file).with_name(CONFIG))
        config = read_config(config_file.parent, file=config_file.name)
        if config.get("model") != "hybrid":
            raise UserError(f"{config_file} is not a hybrid model, which ESPnet needs: use espnet_avsr.Recognizer")
        search = {"beam_size": 10, "ctc_weight": 0.3, "lm_weight": 0.3, "ctc_window_margin": 0} | options
        search["beam_size"] = min(search["beam_size"], len(config["token_list"]) - 1)
        if (trained_weight := config["model_conf"].get("ctc_weight")) in (0, 1):  # it has only one head
            search["ctc_weight"] = float(trained_weight)
        with _as_file(config) as current_config:
            super().__init__(current_config, **search)
        load_weights(self.asr_model, Path(asr_model_file))  # ESPnet would not say if weights were missing
        self._untrained_stream = config.get("untrained_stream")

    @classmethod
    def from_pretrained(cls, model_tag: str | os.PathLike[str], **options: Any) -> Self:
        """`model_tag` is an experiment folder, a pack, or the hub name of a pack."""
        model = load_model(model_tag)
        if not (isinstance(model, TrainableModel) and model.folder):
            raise UserError(f"{model.name} is not a hybrid model, which ESPnet needs: use espnet_avsr.Recognizer")
        return cls(model.folder / CONFIG, model.weights, **options)

    @torch.no_grad()
    def __call__(self, speech: Any = None, video: Array | None = None, face: Array | None = None) -> Any:
        """Recognise one utterance.

        speech: samples at 16 kHz, (samples,); None to read the lips alone.
        video: lip crops at 25 fps, uint8 (frames, side, side) or (frames, side, side, 1 or 3), of any side.
        face: (frames,), false where no face shows. By default these are the frames that are all black.
        """
        if video is None or self.asr_model.video is None or self._untrained_stream == "video":
            if speech is None:
                raise UserError("this call has no sound, and no lips that the model can read")
            return super().__call__(speech)
        sound = np.asarray(torch.as_tensor(() if speech is None else speech).cpu(), np.float32)
        if sound.ndim != 1:
            raise UserError(f"speech must have the shape (samples,), not {sound.shape}")
        lips, found_face = self._crops(video)
        face = found_face if face is None else np.asarray(torch.as_tensor(face).cpu(), bool)
        if face.shape != found_face.shape:
            raise UserError(f"face must have a value for each of the {len(lips)} frames, not the shape {face.shape}")
        clip = Clip(sound[:0] if self._untrained_stream == "audio" else sound, lips, face)
        encoded, _ = self.asr_model.encode(**batch_clips([clip], torch.device(self.device)))
        return self._decode_single_sample(encoded[0])

    def _crops(self, video: Array) -> tuple[np.ndarray, np.ndarray]:
        pixels = self.asr_model.video.pixels
        crops = np.asarray(torch.as_tensor(video).cpu())
        crops = crops[..., None] if crops.ndim == 3 else crops
        if crops.dtype != np.uint8 or crops.ndim != 4 or crops.shape[3] not in (1, 3) or not crops.size:
            raise UserError(f"video must be uint8 (frames, side, side, 1 or 3), not {crops.dtype} {crops.shape}")
        face = crops.any(axis=(1, 2, 3))
        if crops.shape[1:] == (pixels.size, pixels.size, 1 if pixels.grey else 3):
            return crops, face
        colour = np.ascontiguousarray(np.broadcast_to(crops, (*crops.shape[:3], 3)))
        return resized_crops(map(av.VideoFrame.from_ndarray, colour), pixels), face


@contextmanager
def _as_file(config: dict[str, Any]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        write_yaml(Path(folder, CONFIG), config)
        yield Path(folder, CONFIG)
