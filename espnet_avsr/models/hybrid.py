"""The hybrid family: a frontend and an encoder under a CTC head, an attention decoder, or both."""

from typing import TYPE_CHECKING, Any

from espnet_avsr.models.contract import SearchSetup, TrainableModel
from espnet_avsr.runtime.device import choose_device
from espnet_avsr.runtime.startup import import_espnet_without_compiler

if TYPE_CHECKING:
    from torch import nn

    from espnet_avsr.nn.frozen_ctc import Wav2Vec2Ctc
    from espnet_avsr.nn.hybrid import HybridNetwork
    from espnet_avsr.search.interface import Search

_ESPNET_ENCODERS = ("conformer", "e_branchformer", "transformer")


class Hybrid(TrainableModel):
    default_search = "avsr"
    network: "HybridNetwork"

    @property
    def has_ctc(self) -> bool:
        return (self.config.get("model_conf") or {}).get("ctc_weight") != 0

    def build_network(self) -> "HybridNetwork":
        from espnet_avsr.nn.hybrid_parts import build_hybrid

        return build_hybrid({**self.config, **self.espnet_keys()})

    def espnet_keys(self) -> dict[str, Any]:
        """ESPnet wants lower-case names, and a mapping for the arguments of each part."""
        keys: dict[str, Any] = {"model": "hybrid", "input_size": None, "normalize": None, "init": None}
        for part in ("frontend", "specaug", "encoder", "decoder"):
            name = self.config.get(part)
            keys[part] = name.lower() if isinstance(name, str) else name
        for part in ("frontend", "specaug", "encoder", "decoder", "ctc", "model"):
            keys[f"{part}_conf"] = self.config.get(f"{part}_conf") or {}
        if keys["encoder"] in _ESPNET_ENCODERS:  # their own default is to subsample by four
            keys["encoder_conf"] = {"input_layer": "linear", **keys["encoder_conf"]}
        return keys

    def search(self, setup: SearchSetup) -> "Search":
        import_espnet_without_compiler()
        from espnet_avsr.search.joint import JointSearch

        if setup.options.search != "joint":
            return super().search(setup)
        return JointSearch(self.network.to(choose_device(setup.device)), setup.options, self.info, setup.neural_lm)

    def wav2vec2_ctc(self) -> "Wav2Vec2Ctc":
        from espnet_avsr.nn.frontends.audio_visual import SOUND_FLOOR
        from espnet_avsr.nn.frozen_ctc import Wav2Vec2Ctc

        head = self.network.head_on_pretrained
        if head is None or "wav2vec2" not in self.config["frontend_conf"]["audio"]["type"].lower():
            return super().wav2vec2_ctc()
        encoders = [pretrained.net for pretrained in self.network.pretrained_networks().values()]
        return Wav2Vec2Ctc(encoders, head, self.network.token_list, SOUND_FLOOR)

    def ctc_graph(self) -> "nn.Module":
        from espnet_avsr.nn.hybrid_graph import HybridCtcGraph

        return HybridCtcGraph(self.network) if self.has_ctc else super().ctc_graph()
