"""Importing this module registers our frontend, encoders and model with ESPnet's `ASRTask`.

After that, stock ESPnet builds our hybrid models from their config.yaml, and runs them on sound.
"""

import contextlib
import io

from espnet_avsr.nn.hybrid import HybridNetwork
from espnet_avsr.nn.hybrid_parts import ENCODERS, FRONTENDS

with contextlib.redirect_stderr(io.StringIO()):  # ESPnet's notice that flash_attn is absent
    from espnet2.tasks import asr

asr.frontend_choices.classes.update(FRONTENDS)
asr.encoder_choices.classes.update(ENCODERS)
asr.model_choices.classes["hybrid"] = HybridNetwork
