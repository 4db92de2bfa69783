"""ESPnet's hybrid CTC/attention model, with a second input."""

from typing import Any

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.encoders.espnet_encoder import EspnetEncoder
from espnet_avsr.nn.encoders.fusion import Concatenation, Fusion
from espnet_avsr.nn.espnet_parts import CTC, ESPnetASRModel
from espnet_avsr.nn.frontends.branch import AudioBranch, VideoBranch
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.stream import Stream, length_mask

_UNUSED_PARTS = dict.fromkeys(["normalize", "preencoder", "postencoder", "joint_network"])


class HybridNetwork(Network, ESPnetASRModel):
    """The loss is the paper's eq. 15, with two options that keep a model from relying on one stream.

    `audio_dropout` and `video_dropout` are the shares of training utterances that lose that stream; none loses both.
    `stream_ctc_weight` adds a CTC loss on each branch's own features, before they are fused.
    `interctc_weight` is the share of the CTC loss that falls on the encoder's earlier layers, as in ESPnet.
    `parts` are the modules that ESPnet's `ASRTask` builds.
    """

    token_layers = ("ctc_lo.", "decoder.embed.0.", "decoder.output_layer.")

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
        if not isinstance(parts["encoder"], Fusion):
            parts["encoder"] = EspnetEncoder(parts["encoder"])
        if not 0 <= ctc_weight <= 1:
            raise ValueError("ctc_weight must be between 0 and 1")
        if min(audio_dropout, video_dropout) < 0 or audio_dropout + video_dropout > 1:
            raise ValueError("audio_dropout and video_dropout must be shares that add up to 1 at most")
        if not 0 <= interctc_weight < 1 or (interctc_weight and (parts["encoder"].depth < 2 or not ctc_weight)):
            raise ValueError(
                "interctc_weight must be under 1, and needs a CTC head and an encoder of several blocks; "
                "ESPnet's encoders need interctc_layer_idx"
            )
        super().__init__(
            ctc_weight=ctc_weight,
            lsm_weight=lsm_weight,
            length_normalized_loss=length_normalized_loss,
            interctc_weight=interctc_weight,
            **(_UNUSED_PARTS | parts),
        )
        self.audio_dropout = audio_dropout
        self.video_dropout = video_dropout
        self.stream_ctc_weight = stream_ctc_weight
        sizes = self.frontend.output_size().of_streams if stream_ctc_weight else {}
        self.stream_ctc = nn.ModuleDict({name: CTC(self.vocab_size, size) for name, size in sizes.items()})

    @property
    def measures(self) -> tuple[str, ...]:
        of_ctc = ("loss_ctc", "cer_ctc") if self.ctc else ()
        of_decoder = ("loss_att", "acc") if self.decoder else ()
        return "loss", *of_ctc, *of_decoder

    @property
    def audio(self) -> AudioBranch | None:
        return self.frontend.audio

    @property
    def video(self) -> VideoBranch | None:
        return self.frontend.video

    @property
    def head_on_pretrained(self) -> nn.Linear | None:
        if isinstance(self.encoder, Concatenation) and self.ctc is not None and self.video is None:
            return self.ctc.ctc_lo
        return None

    def use_cpu_bf16(self) -> None:
        self.frontend.cpu_bf16 = True

    def forward(self, text: Tensor, text_lengths: Tensor, utt_id: Any = None, **clips: Tensor) -> Any:
        streams, lengths = self.streams(**clips)
        steps = int(lengths.max())
        *earlier, fused = self._layer_outputs(streams, steps)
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

    def encode(self, speech: Tensor, speech_lengths: Tensor, **lips: Tensor) -> tuple[Tensor, Tensor]:
        """Stock ESPnet passes the sound alone."""
        if not lips:
            no_face = torch.zeros_like(speech[:, :1], dtype=torch.bool)
            lips = {"video": no_face.byte(), "video_lengths": torch.zeros_like(speech_lengths), "face": no_face}
        streams, lengths = self.streams(speech, speech_lengths, **lips)
        return self.encoder(self._with_stream_dropout(streams), int(lengths.max())), lengths

    def ctc_log_probs(self, encoded: Tensor) -> Tensor:
        return self.ctc.log_softmax(encoded)

    def streams(
        self, speech: Tensor, speech_lengths: Tensor, video: Tensor, video_lengths: Tensor, face: Tensor
    ) -> tuple[dict[str, Stream], Tensor]:
        """The branches' features, and each utterance's length in encoder steps, which is that of its longer stream."""
        sound = Stream(speech, length_mask(speech_lengths, speech.shape[1]), SAMPLE_RATE)
        streams = self.frontend(sound, Stream(video, face, FRAME_RATE), self.specaug if self.training else None)
        lengths = torch.ones_like(speech_lengths)
        if "audio" in streams:
            lengths = lengths.maximum(streams["audio"].mask.sum(1))
        if "video" in streams:
            lengths = lengths.maximum(video_lengths * ENCODER_RATE // FRAME_RATE)
        return streams, lengths

    def _layer_outputs(self, streams: dict[str, Stream], steps: int) -> list[Tensor]:
        with torch.autocast("cpu", enabled=self.frontend.cpu_bf16):
            outputs = self.encoder.layer_outputs(self._with_stream_dropout(streams), steps, self.interctc_weight > 0)
        return [output.float() for output in outputs]

    def _with_stream_dropout(self, streams: dict[str, Stream]) -> dict[str, Stream]:
        if len(streams) < 2 or not self.training:
            return streams
        audio, video = streams["audio"], streams["video"]
        has_both = audio.mask.any(1, keepdim=True) & video.mask.any(1, keepdim=True)
        draw = torch.rand(has_both.shape, device=has_both.device)
        return {
            "audio": audio.hiding(has_both & (draw < self.audio_dropout)),
            "video": video.hiding(has_both & (draw >= 1 - self.video_dropout)),
        }
