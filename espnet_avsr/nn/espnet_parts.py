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

# ESPnet logs this for every CTC-only model.
logging.getLogger().addFilter(lambda record: "Set decoder to none" not in str(record.msg))

__all__ = ["CTC", "ESPnetASRModel", "SpecAug", "TransformerDecoder", "TransformerLM", "espnet_encoders"]


def espnet_encoders() -> dict[str, type]:
    """The encoders of ESPnet that a config can choose. They are imported only then."""
    with contextlib.redirect_stderr(io.StringIO()):
        from espnet2.asr.encoder.conformer_encoder import ConformerEncoder
        from espnet2.asr.encoder.e_branchformer_encoder import EBranchformerEncoder
        from espnet2.asr.encoder.transformer_encoder import TransformerEncoder

    return {"conformer": ConformerEncoder, "e_branchformer": EBranchformerEncoder, "transformer": TransformerEncoder}
