"""The Whisper family: as it is published, or fine-tuned by the recipe."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from espnet_avsr.io.cache import files_key, load_cached
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.hub import local_model_files
from espnet_avsr.models.contract import ModelFacts, SearchSetup, TrainableModel
from espnet_avsr.runtime.device import choose_device, is_cpu

if TYPE_CHECKING:
    from espnet_avsr.nn.whisper import WhisperNetwork
    from espnet_avsr.search.interface import ModelInfo, Search
    from espnet_avsr.search.whisper.engine import Engine
    from espnet_avsr.search.whisper.onnx_engine import OnnxEngine
    from espnet_avsr.search.whisper.search import Encode

_CHOSEN_FOR_EACH_SEGMENT = ("rukk", "auto")


class Whisper(TrainableModel):
    default_search = "whisper"
    own_tokens = "Whisper's"
    network: "WhisperNetwork"
    _language_choice: str | None = None  # "rukk" or "auto"; the config's language then stays the main one

    @classmethod
    def pretrained(cls, name: str) -> Self:
        """A Whisper model of transformers, by its hub name or folder."""
        return cls({"frontend_conf": {"audio": {"name": name}}, **asdict(ModelFacts([]))}, name)

    def choose_language(self, lang: str) -> None:
        if lang in _CHOSEN_FOR_EACH_SEGMENT:
            self._language_choice = lang
        else:
            self.config = {**self.config, "lang": lang}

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
        from espnet_avsr.search.interface import ModelInfo

        engine = self.engine(setup)
        facts = {key: self.config[key] for key in ("roi_size", "longest", "lang")}
        return self.search_with(engine, ModelInfo(**facts, parameters=engine.assets.facts.parameters), setup)

    def search_with(
        self, engine: "Engine[Any]", info: "ModelInfo", setup: SearchSetup, encode: "Encode | None" = None
    ) -> "Search":
        """`encode` may give the encoder's output for a clip that has a face."""
        from espnet_avsr.search.whisper.search import WhisperSearch

        return WhisperSearch(engine, info, setup.options, self._language_choice or info.lang, encode)

    def engine(self, setup: SearchSetup) -> "Engine[Any]":
        """On a CPU, int8 graphs that load without torch. Otherwise the network itself."""
        if setup.options.precision != "fp32" and is_cpu(setup.device):
            return self._onnx_engine
        from espnet_avsr.search.whisper.torch_engine import TorchEngine

        net = self.network.tower.net.to(choose_device(setup.device))
        return TorchEngine(net if setup.options.precision == "fp32" else net.half(), self.network.processor.tokenizer)

    @cached_property
    def _onnx_engine(self) -> "OnnxEngine":
        from espnet_avsr.search.whisper.onnx_engine import GRAPHS_VERSION, OnnxEngine, convert

        def make(folder: Path) -> None:
            convert(self.network.tower.net, self.network.processor.tokenizer, folder)

        settings = self.config["frontend_conf"]["audio"]
        window = self.config["longest"] if settings.get("window") == "training" else None
        key = digest(GRAPHS_VERSION, window, files_key(self._source_files(settings["name"])))
        engine = load_cached("whisper", key, make, OnnxEngine)
        vars(self).pop("network", None)  # frees the float32 weights, if the conversion has loaded them
        return engine

    def _source_files(self, name: str) -> list[Path]:
        """All that the network is made from."""
        if not local_model_files(name) or (self.weights and not self.weights.is_file()):
            self.network  # noqa: B018 (this downloads the files, or says what is missing)
        files = local_model_files(name)
        return [*files, self.weights] if self.weights else files
