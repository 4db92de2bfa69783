"""ESPnet's hybrid CTC/attention model, with a second input."""

from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.espnet_parts import CTC, ESPnetASRModel
from espnet_avsr.nn.frontends.branch import VideoBranch
from espnet_avsr.nn.stream import Stream, length_mask


class HybridModel(ESPnetASRModel):
    """The loss is eq. 15, with two aids against leaning on one stream.

    `audio_dropout` and `video_dropout` are the shares of training utterances that lose that stream; none loses both.
    `stream_ctc_weight` adds a CTC loss on each branch's own features, before they meet.
    `interctc_weight` is the share of the CTC loss that falls on the encoder's earlier layers, as in ESPnet.
    """

    def __init__(
        self,
        ctc_weight: float = 0.3,
        lsm_weight: float = 0.0,
        length_normalized_loss: bool = False,
        audio_dropout: float = 0.0,
        video_dropout: float = 0.0,
        stream_ctc_weight: float = 0.0,
        interctc_weight: float = 0.0,
        **parts: Any,
    ) -> None:
        if not 0 <= ctc_weight <= 1:
            raise ValueError("ctc_weight must be between 0 and 1")
        if min(audio_dropout, video_dropout) < 0 or audio_dropout + video_dropout > 1:
            raise ValueError("audio_dropout and video_dropout must be shares that add up to 1 at most")
        if not 0 <= interctc_weight < 1 or (interctc_weight and (parts["encoder"].depth < 2 or not ctc_weight)):
            raise ValueError("interctc_weight must be under 1, and needs a CTC head and an encoder of several blocks")
        unused = dict.fromkeys(["normalize", "preencoder", "postencoder", "joint_network"])
        losses = {"ctc_weight": ctc_weight, "lsm_weight": lsm_weight, "length_normalized_loss": length_normalized_loss}
        super().__init__(
            vocab_size=len(parts["token_list"]), interctc_weight=interctc_weight, **losses, **unused, **parts
        )
        self.audio_dropout, self.video_dropout, self.stream_ctc_weight = audio_dropout, video_dropout, stream_ctc_weight
        sizes = self.frontend.output_size() if stream_ctc_weight else {}
        self.stream_ctc = nn.ModuleDict({name: CTC(self.vocab_size, size) for name, size in sizes.items()})

    @property
    def measures(self) -> tuple[str, ...]:
        """What `best_model_criterion` can name."""
        return "loss", *(["loss_ctc", "cer_ctc"] if self.ctc else []), *(["loss_att", "acc"] if self.decoder else [])

    @property
    def video(self) -> VideoBranch | None:
        return self.frontend.video

    def forward(self, text: Tensor, text_lengths: Tensor, utt_id: Any = None, **clips: Tensor) -> Any:
        """ESPnet's (loss, statistics, weight) for token ids `text` (B, L) and the tensors of `batch_clips`."""
        streams, lengths = self.streams(**clips)
        steps = int(lengths.max())
        *earlier, fused = self.encoder.layer_outputs(self._dropped(streams), steps, self.interctc_weight > 0)
        text = text[:, : int(text_lengths.max())]
        stats, loss = {}, fused.new_zeros((), dtype=torch.float32)
        if self.ctc is not None:
            stats["loss_ctc"], stats["cer_ctc"] = self._calc_ctc_loss(fused, lengths, text, text_lengths)
            loss = loss + self.ctc_weight * (1 - self.interctc_weight) * stats["loss_ctc"]
        if earlier:
            stats["loss_interctc"] = sum(self.ctc(each, lengths, text, text_lengths) for each in earlier) / len(earlier)
            loss = loss + self.ctc_weight * self.interctc_weight * stats["loss_interctc"]
        if self.decoder is not None:
            stats["loss_att"], stats["acc"], _, _ = self._calc_att_loss(fused, lengths, text, text_lengths)
            loss = loss + (1 - self.ctc_weight) * stats["loss_att"]
        for name, head in self.stream_ctc.items():
            stream = streams[name].resampled(ENCODER_RATE, steps)
            # An absent stream gets no frames, and CTC gives such an utterance no loss.
            stats[f"loss_{name}"] = head(stream.zeroed(), lengths * stream.mask.any(1), text, text_lengths)
            loss = loss + self.stream_ctc_weight * stats[f"loss_{name}"]
        stats = {key: value.detach() if torch.is_tensor(value) else value for key, value in stats.items()}
        return force_gatherable((loss, {**stats, "loss": loss.detach()}, len(text)), loss.device)

    def encode(self, **clips: Tensor) -> tuple[Tensor, Tensor]:
        """The fused stream (B, T, D) and its lengths (B,)."""
        streams, lengths = self.streams(**clips)
        return self.encoder(self._dropped(streams), int(lengths.max())), lengths

    def collect_feats(self, **batch: Any) -> dict[str, Tensor]:
        raise NotImplementedError("features are normalised per utterance, so there are no statistics to collect")

    def streams(
        self, speech: Tensor, speech_lengths: Tensor, video: Tensor, video_lengths: Tensor, face: Tensor
    ) -> tuple[dict[str, Stream], Tensor]:
        """The branches' features, and each utterance's length in fused steps: that of its longer stream."""
        sound = Stream(speech, length_mask(speech_lengths, speech.shape[1]), SAMPLE_RATE)
        streams = self.frontend(sound, Stream(video, face, FRAME_RATE), self.specaug if self.training else None)
        steps = {
            "audio": -(-speech_lengths * ENCODER_RATE // SAMPLE_RATE),
            "video": video_lengths * ENCODER_RATE // FRAME_RATE,
        }
        return streams, torch.stack([steps[name] for name in streams]).amax(0).clamp(min=1)

    def _dropped(self, streams: dict[str, Stream]) -> dict[str, Stream]:
        if len(streams) < 2 or not self.training:
            return streams
        audio, video = streams["audio"], streams["video"]
        both = audio.mask.any(1, keepdim=True) & video.mask.any(1, keepdim=True)
        draw = torch.rand(both.shape, device=both.device)
        return {
            "audio": audio.hiding(both & (draw < self.audio_dropout)),
            "video": video.hiding(both & (draw >= 1 - self.video_dropout)),
        }
