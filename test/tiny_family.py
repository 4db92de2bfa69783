"""A whole new family of models in one file: a linear CTC head on the spectrum."""

import torch

from espnet_avsr.models.contract import TrainableModel
from espnet_avsr.nn.network import Network

FRAME = 320  # samples


class SpectrumNetwork(Network):
    def __init__(self, token_list):
        super().__init__()
        self.token_list = token_list
        self.head = torch.nn.Linear(FRAME // 2 + 1, len(token_list))

    def encode(self, speech, speech_lengths, **_):
        frames = (speech / speech.abs().amax(1, keepdim=True)).unfold(1, FRAME, FRAME)
        return torch.fft.rfft(frames).abs().log1p(), speech_lengths // FRAME

    def ctc_log_probs(self, encoded):
        return self.head(encoded).log_softmax(2)

    def forward(self, text, text_lengths, **clips):
        encoded, lengths = self.encode(**clips)
        log_probs = self.ctc_log_probs(encoded).transpose(0, 1)
        loss = torch.nn.functional.ctc_loss(log_probs, text.clamp(min=0), lengths, text_lengths)
        return loss, {"loss": loss.detach()}, torch.tensor(len(text))


class Spectrum(TrainableModel):
    streams = ("audio",)

    def build_network(self):
        return SpectrumNetwork(self.config["token_list"])
