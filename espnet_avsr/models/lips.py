"""The families that add lips to a trained recogniser, which is called the base. See docs/lips.md."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.errors import UserError
from espnet_avsr.models.contract import SearchSetup, TrainableModel
from espnet_avsr.models.whisper import Whisper
from espnet_avsr.runtime.device import choose_device

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from espnet_avsr.media.clip import Clip
    from espnet_avsr.nn.frozen_ctc import FrozenCtc, Wav2Vec2Ctc
    from espnet_avsr.nn.lip_network import AdaptableNetwork, LipAdapterNetwork
    from espnet_avsr.nn.whisper import WhisperNetwork
    from espnet_avsr.search.interface import Search
    from espnet_avsr.search.whisper.search import Encode

_UNUSED_KEYS = ("frontend", "specaug", "encoder", "decoder", "ctc_conf", "pretrain_conf", "lora_conf")


class ModelWithLips(TrainableModel):
    """`frontend_conf.audio` describes the base, and `frontend_conf.video` the lip reader."""

    adds_lips = True

    @abstractmethod
    def _build_base(self) -> "AdaptableNetwork": ...

    def _build_around_base(self, kind: Any, model_conf: dict[str, Any] | None) -> Any:
        from espnet_avsr.config.construct import construct
        from espnet_avsr.nn.frontends.audio_visual import AudioVisualFrontend

        if unused := [key for key in _UNUSED_KEYS if self.config.get(key)]:
            raise UserError(f"config key {unused[0]} has no effect with model: {self.config['model']}")
        branches = {**self.config["frontend_conf"], "audio": None}
        frontend = construct(AudioVisualFrontend, branches, "frontend_conf")
        return construct(kind, model_conf, "model_conf", base=self._build_base(), frontend=frontend)


class LipsCtc(ModelWithLips):
    """The lip adapter in one or two wav2vec2 encoders under a CTC head."""

    own_tokens = "its base's"
    network: "LipAdapterNetwork"

    def build_network(self) -> "LipAdapterNetwork":
        from espnet_avsr.nn.lip_network import LipAdapterNetwork

        model_conf = dict(self.config.get("model_conf") or {})
        model_conf.pop("input_floor", None)  # it describes the base
        return self._build_around_base(LipAdapterNetwork, model_conf)

    def _build_base(self) -> "FrozenCtc":
        from espnet_avsr.nn.frontends.audio_visual import build_branch
        from espnet_avsr.nn.frozen_ctc import FrozenCtc

        audio = self.config["frontend_conf"]["audio"]
        if audio.get("type") not in ("wav2vec2", "dual_wav2vec2"):
            raise UserError("config key frontend_conf.audio.type must be wav2vec2 or dual_wav2vec2 for model: lips_ctc")
        input_floor = (self.config.get("model_conf") or {}).get("input_floor")
        return FrozenCtc(build_branch("audio", audio), self.config["token_list"], input_floor)

    def wav2vec2_ctc(self) -> "Wav2Vec2Ctc":
        return self.network.base.parts()

    def ctc_graph(self) -> "nn.Module":
        from espnet_avsr.nn.frozen_ctc import LipCtcGraph

        return LipCtcGraph(self.network)


class _WhisperWithLips(ModelWithLips, Whisper):
    @property
    def _base(self) -> Whisper:
        facts = {key: self.config[key] for key in ("token_list", "lang", "longest")}
        return Whisper({"frontend_conf": {"audio": self.config["frontend_conf"]["audio"]}, **facts}, self.name)

    def _build_base(self) -> "WhisperNetwork":
        return self._base.build_network()

    def _clip_encoder(self, setup: SearchSetup) -> "Encode":
        """What the search calls for each clip that has a face."""
        import torch

        from espnet_avsr.nn.batch import batch_clips
        from espnet_avsr.runtime.device import gains_from_bf16

        device = choose_device(setup.device)
        network: Any = self.network.to(device)
        in_bf16 = setup.options.precision == "auto" and gains_from_bf16(device)

        @torch.inference_mode()
        def encode(clip: "Clip") -> "np.ndarray | None":
            with torch.autocast(device.type, torch.bfloat16, enabled=in_bf16):
                output = network.encode_with_lips(**batch_clips([clip], device))
            return output and output[0][0].float().cpu().numpy()

        return encode


class LipsWhisper(_WhisperWithLips):
    """The lip adapter in Whisper's encoder."""

    def build_network(self) -> Any:
        from espnet_avsr.nn.lip_network import LipAdapterNetwork

        return self._build_around_base(LipAdapterNetwork, self.config.get("model_conf"))

    def search(self, setup: SearchSetup) -> "Search":
        """The base's own engine decodes. It also encodes where there is no face, or the gate is shut."""
        return self.search_with(self._base.engine(setup), self.info, setup, self._clip_encoder(setup))


class WhisperFlamingo(_WhisperWithLips):
    """Gated cross-attention to the lips in Whisper's decoder."""

    def build_network(self) -> Any:
        from espnet_avsr.nn.flamingo import FlamingoNetwork

        return self._build_around_base(FlamingoNetwork, self.config.get("model_conf"))

    def search(self, setup: SearchSetup) -> "Search":
        """Its decoder runs in torch, and attends to the lips of one clip at a time."""
        from espnet_avsr.search.whisper.flamingo_engine import FlamingoEngine

        encode = self._clip_encoder(setup)
        setup = replace(setup, options=replace(setup.options, batch_size=1))
        return self.search_with(FlamingoEngine(self.network), self.info, setup, encode)
