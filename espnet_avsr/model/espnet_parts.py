"""The ESPnet classes that the model is made of, imported without their notice that flash_attn is absent."""

import contextlib
import io

with contextlib.redirect_stderr(io.StringIO()):
    from espnet2.asr.ctc import CTC
    from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
    from espnet2.asr.espnet_model import ESPnetASRModel
    from espnet2.asr.specaug.specaug import SpecAug
    from espnet2.lm.transformer_lm import TransformerLM

__all__ = ["CTC", "ESPnetASRModel", "SpecAug", "TransformerDecoder", "TransformerLM"]
