"""The ESPnet classes that the model is made of, imported without the notices that tell a user nothing."""

import contextlib
import io
import logging

with contextlib.redirect_stderr(io.StringIO()):
    from espnet2.asr.ctc import CTC
    from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
    from espnet2.asr.espnet_model import ESPnetASRModel
    from espnet2.asr.specaug.specaug import SpecAug
    from espnet2.lm.transformer_lm import TransformerLM

logging.getLogger().addFilter(lambda record: "Set decoder to none" not in str(record.msg))  # of every CTC model

__all__ = ["CTC", "ESPnetASRModel", "SpecAug", "TransformerDecoder", "TransformerLM"]
