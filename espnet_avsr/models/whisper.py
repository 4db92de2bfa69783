"""The Whisper family: as it is published, or fine-tuned by the recipe."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Self

from espnet_avsr.io.errors import UserError
from espnet_avsr.models.contract import ModelFacts, SearchSetup, TrainableModel
from espnet_avsr.runtime.device import choose_device

if TYPE_CHECKING:
    from espnet_avsr.nn.whisper import WhisperNetwork
    from espnet_avsr.search.interface import Search


class Whisper(TrainableModel):
    default_search = "avsr"
    own_tokens = "Whisper's"
    network: "WhisperNetwork"

    @classmethod
    def pretrained(cls, name: str, lang: str) -> Self:
        """A Whisper model of transformers, by its hub name or folder."""
        return cls({"frontend_conf": {"audio": {"name": name}}, **asdict(ModelFacts([], lang=lang))}, name)

    @property
    def has_ctc(self) -> bool:
        return False

    def build_network(self) -> "WhisperNetwork":
        from espnet_avsr.config.construct import construct
        from espnet_avsr.nn.whisper import WhisperNetwork

        config = self.config
        branches = config.get("frontend_conf") or {}
        unused = [key for key in ("specaug", "encoder", "decoder", "model_conf", "pretrain_conf") if config.get(key)]
        unused += [f"frontend_conf.{key}" for key in branches if key != "audio" and branches[key]]
        if unused:
            raise UserError(f"config key {unused[0]} has no effect with Whisper, which is a whole model")
        facts = {key: config[key] for key in ("token_list", "lang", "longest")}
        return construct(WhisperNetwork, branches.get("audio"), "frontend_conf.audio", **facts)

    def search(self, setup: SearchSetup) -> "Search":
        from espnet_avsr.search.whisper import WhisperSearch

        return WhisperSearch(self.network.to(choose_device(setup.device)), self.info, setup.options, setup.word_times)
