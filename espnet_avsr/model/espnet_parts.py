"""The ESPnet classes that the model is made of, imported without their notice that flash_attn is absent.

The notice goes to standard output, where it would end up in a piped transcript.
"""

import contextlib
import io

with contextlib.redirect_stdout(io.StringIO()):
    from espnet2.asr.ctc import CTC
    from espnet2.asr.decoder.transformer_decoder import TransformerDecoder
    from espnet2.asr.espnet_model import ESPnetASRModel
    from espnet2.asr.specaug.specaug import SpecAug

__all__ = ["CTC", "ESPnetASRModel", "SpecAug", "TransformerDecoder"]
