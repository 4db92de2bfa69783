"""The parts that a config can choose for a hybrid network, and building one from them."""

from collections.abc import Mapping
from typing import Any

from espnet_avsr.config.construct import choose, construct
from espnet_avsr.nn.encoders.avhubert import AvHubert
from espnet_avsr.nn.encoders.fusion import Concatenation
from espnet_avsr.nn.encoders.hformer import BiModalHformer
from espnet_avsr.nn.encoders.mlca import Mlca
from espnet_avsr.nn.espnet_parts import CTC, SpecAug, TransformerDecoder, espnet_encoders
from espnet_avsr.nn.frontends.audio_visual import AudioVisualFrontend
from espnet_avsr.nn.hybrid import HybridNetwork

FRONTENDS = {"audio_visual": AudioVisualFrontend}
ENCODERS = {"bimodal_hformer": BiModalHformer, "mlca": Mlca, "avhubert": AvHubert, "concatenate": Concatenation}


def build_hybrid(config: Mapping[str, Any]) -> HybridNetwork:
    """The same network as ESPnet's `ASRTask` builds with our plug-in, but with errors that name the config key.

    It also spares the seconds that importing `ASRTask` takes.
    """

    def part(key: str, choices: Mapping[str, Any], **given: Any) -> Any:
        return construct(choose(choices, config[key], key), config[f"{key}_conf"], f"{key}_conf", **given)

    vocab_size = len(config["token_list"])
    frontend = part("frontend", FRONTENDS)
    encoders = ENCODERS if config["encoder"] in ENCODERS else ENCODERS | espnet_encoders()
    encoder = part("encoder", encoders, input_size=frontend.output_size())
    size = encoder.output_size()
    specaug = decoder = None
    if config["specaug"]:
        specaug = part("specaug", {"specaug": SpecAug})
    if config["decoder"]:
        decoder = part("decoder", {"transformer": TransformerDecoder}, vocab_size=vocab_size, encoder_output_size=size)
    return construct(
        HybridNetwork,
        config["model_conf"],
        "model_conf",
        vocab_size=vocab_size,
        token_list=config["token_list"],
        frontend=frontend,
        specaug=specaug,
        encoder=encoder,
        decoder=decoder,
        ctc=construct(CTC, config["ctc_conf"], "ctc_conf", odim=vocab_size, encoder_output_size=size),
    )
