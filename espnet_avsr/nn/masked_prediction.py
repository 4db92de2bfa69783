"""AV-HuBERT's pretraining task: predict the cluster of each masked frame."""

from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_espnet_model import AbsESPnetModel
from torch import Tensor, nn

from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.encoders.avhubert import STEPS_PER_FRAME
from espnet_avsr.nn.stream import random_spans

_SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
_AUDIO_SPAN_FRAMES = 10
_VIDEO_SPAN_FRAMES = 5


class MaskedPrediction(AbsESPnetModel):
    """Pretrains the frontend and encoder of a hybrid network. Its `text` is a cluster for each video frame.

    Spans of sound are silenced. Independently, spans of picture are replaced by other frames of the same clip.
    The loss is the cross-entropy of the clusters where either is masked.
    """

    def __init__(self, model: Any, clusters: int, audio_mask: float, video_mask: float) -> None:
        super().__init__()
        self.model = model
        self.head = nn.Linear(model.encoder.output_size(), clusters)
        self._audio_mask = audio_mask
        self._video_mask = video_mask

    def forward(self, text: Tensor, text_lengths: Tensor, utt_id: Any = None, **clips: Tensor) -> Any:
        speech, video = clips["speech"], clips["video"]
        frames = max(text.shape[1], video.shape[1], speech.shape[1] // _SAMPLES_PER_FRAME + 1)
        audio_masked = random_spans(len(text), frames, self._audio_mask, _AUDIO_SPAN_FRAMES, text.device)
        video_masked = random_spans(len(text), frames, self._video_mask, _VIDEO_SPAN_FRAMES, text.device)
        clips["speech"] = speech * ~audio_masked.repeat_interleave(_SAMPLES_PER_FRAME, 1)[:, : speech.shape[1]]
        clips["video"] = _with_other_frames(video, clips["video_lengths"], video_masked[:, : video.shape[1]])

        encoded, _ = self.model.encode(**clips)
        logits = self.head(encoded[:, ::STEPS_PER_FRAME][:, : text.shape[1]])
        clusters = text[:, : logits.shape[1]]
        predicted = (audio_masked | video_masked)[:, : logits.shape[1]] & (clusters >= 0)
        count = predicted.sum().clamp(min=1)
        loss = nn.functional.cross_entropy(logits[predicted], clusters[predicted], reduction="sum") / count
        accuracy = (logits.argmax(2) == clusters)[predicted].sum() / count
        return force_gatherable((loss, {"loss": loss.detach(), "acc": accuracy}, len(text)), loss.device)

    def collect_feats(self, **batch: Any) -> dict[str, Tensor]:
        return self.model.collect_feats(**batch)


def _with_other_frames(video: Tensor, lengths: Tensor, masked: Tensor) -> Tensor:
    """Each masked frame is replaced by the frame at a random distance, which is the same within a clip."""
    lengths = lengths.clamp(min=1)[:, None]
    positions = torch.arange(video.shape[1], device=video.device)
    distances = (torch.rand_like(lengths, dtype=torch.float32) * lengths).long()
    rows = torch.arange(len(video))[:, None]
    return video[rows, torch.where(masked, (positions + distances) % lengths, positions)]
