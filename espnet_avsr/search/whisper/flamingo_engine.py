"""The engine of Whisper-Flamingo, whose decoder attends to the lips of the clip that was last encoded."""

from typing import Any

import numpy as np
from torch import Tensor

from espnet_avsr.search.whisper.torch_engine import TorchEngine
from espnet_avsr.search.whisper.window import Window


class FlamingoEngine(TorchEngine):
    def __init__(self, network: Any) -> None:
        """`network` is a `FlamingoNetwork`."""
        super().__init__(network.base.tower.net, network.base.processor.tokenizer)
        self._network = network

    def encode(self, features: np.ndarray, window: Window) -> Tensor:
        """The search calls this only for a clip with no face."""
        self._network.seen_lips = None
        return super().encode(features, window)
