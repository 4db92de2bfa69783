"""The CTC path of a hybrid network as one module with no loop in it, which can be traced for export."""

import torch
from torch import Tensor, nn

from espnet_avsr.media.source import ENCODER_RATE, FRAME_RATE, SAMPLE_RATE
from espnet_avsr.nn.hybrid import HybridNetwork
from espnet_avsr.nn.stream import Stream


class HybridCtcGraph(nn.Module):
    """It takes one utterance, as docs/export.md describes. Sound that is all zeros counts as absent."""

    def __init__(self, network: HybridNetwork) -> None:
        super().__init__()
        self.frontend, self.encoder, self.head = network.frontend, network.encoder, network.ctc.ctc_lo

    def forward(self, speech: Tensor | None = None, video: Tensor | None = None, face: Tensor | None = None) -> Tensor:
        given, steps = {}, []
        if speech is not None:
            has_sound = (speech != 0).any(1, keepdim=True).expand_as(speech)
            given["audio"] = self.frontend.encode_audio(Stream(speech, has_sound, SAMPLE_RATE))
            steps.append(given["audio"].values.shape[1])
        if video is not None and face is not None:
            given["video"] = self.frontend.video(Stream(video, face, FRAME_RATE))
            steps.append(video.shape[1] * (ENCODER_RATE // FRAME_RATE))
        # A branch that was left out of the export gets one masked step.
        zero = next(iter(given.values())).values[:, :1, :1] * 0
        streams = {
            name: given.get(name) or Stream(zero.expand(-1, -1, size), zero[:, 0] > 0, FRAME_RATE)
            for name, size in self.frontend.output_size().of_streams.items()
        }
        longest = torch.sym_max(*steps) if len(steps) == 2 else steps[0]
        return self.head(self.encoder(streams, longest)).log_softmax(2)
