"""The model contract: what stage 12, `transcribe`, `export`, packs and `--pretrained_model` ask of any model.

A model object is cheap to make and imports no torch, so the recipe can ask what it supports at any time. Its network
is built when it is first needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import CROP_SCALE
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer

if TYPE_CHECKING:
    import numpy as np
    from torch import nn

    from espnet_avsr.media.clip import Clip
    from espnet_avsr.nn.frozen_ctc import Wav2Vec2Ctc
    from espnet_avsr.nn.network import Network
    from espnet_avsr.search.ctc import AcousticModel
    from espnet_avsr.search.interface import ModelInfo, Search

_AUTO_AVSR_CROP_SCALE = 1.77  # that of the crops which it was pretrained on
NGRAM = "ngram"  # the folder of a word n-gram that comes with a model
SEARCH = "search"  # in an experiment: the decode config and the language model of its latest results


@dataclass(frozen=True)
class SearchSetup:
    """How a model is to be searched."""

    options: SearchOptions
    device: str | None = None  # as for `choose_device`
    word_lm: WordLm | None = None
    neural_lm: Any = None  # one of ESPnet's language models, with this model's token list


class Model(ABC):
    """A trained model of any family. The defaults suit one that has a CTC head and no other."""

    name: str  # for messages: what the user called it
    folder: Path | None = None  # holds what came with it, such as a decode config or a language model
    default_search = "greedy"  # names conf/decode_<name>.yaml

    @property
    @abstractmethod
    def info(self) -> "ModelInfo":
        """What input it takes, and its language."""

    @property
    def streams(self) -> list[str]:
        """Which of "audio" and "video" it reads."""
        return ["audio"]

    @property
    def has_ctc(self) -> bool:
        return True

    def choose_language(self, lang: str) -> None:  # noqa: B027 (most models have one language)
        """Set the language that it writes, if it has several. Call it before any other use of the model."""

    def search(self, setup: SearchSetup) -> "Search":
        """What turns clips into hypotheses. It may change the network, so make one search of a model object."""
        from espnet_avsr.search.ctc import CtcSearch

        return CtcSearch(self.ctc_output(setup.device, setup.options.precision), setup.options, setup.word_lm)

    def ctc_output(self, device: str | None = "cpu", precision: str = "fp32") -> "AcousticModel":
        """What turns clips into CTC log-probabilities."""
        raise UserError(f"{self.name} has no CTC head")

    def ctc_graph(self) -> "nn.Module":
        """For export: the same as one module with no loop, from `speech`, `video` and `face` of one utterance."""
        raise UserError(f"{self.name} has no CTC path that can be exported")

    @property
    def roi_size(self) -> int | None:
        """The side of the lip crops that it was trained on; None if it reads no video."""
        return None

    @property
    def crop_scale(self) -> float:
        """The side of the lip crops that it reads, in distances between the eyes."""
        return CROP_SCALE

    def search_file(self, name: str) -> Path | None:
        """Its decode config or the folder of one of its language models, if it came with that."""
        if self.folder is None:
            return None
        folder = self.folder / SEARCH if (self.folder / SEARCH).is_dir() else self.folder
        return folder / name if (folder / name).exists() else None

    def wav2vec2_ctc(self) -> "Wav2Vec2Ctc":
        """Its parts, for a lip adapter to be added to."""
        raise UserError(f"{self.name} is not one or two wav2vec2 encoders under a CTC head")

    def word_lm(self) -> WordLm | None:
        """The word n-gram that came with it. This may start a download."""
        if not (folder := self.search_file(NGRAM)) or not (packed := WordLm.in_folder(folder)).lm.exists():
            return None
        return WordLm(*(file for file in packed.files if file.exists()))

    def has_word_lm(self) -> bool:
        """Whether `word_lm` may give one. This downloads nothing."""
        return self.word_lm() is not None

    def save_pretrained(self, key: str, folder: Path) -> None:
        """Store the pretrained network that suits `frontend_conf.<key>` of a new model, in transformers' format."""
        raise UserError(f"config key frontend_conf.{key}.name: {self.name} has no such pretrained network")


class TrainableModel(Model):
    """A family that the recipe trains. A subclass needs only `build_network`.

    `config` is the flat training config. To build the network it must also have the fields of `ModelFacts`.
    With no `weights` the network is as `build_network` leaves it.
    """

    own_tokens: str | None = None  # for reports: the name of its tokens, if it does not use the recipe's
    adds_lips = False  # whether it is built around a trained recogniser and a lip reader

    def __init__(
        self,
        config: Mapping[str, Any],
        name: str = "the model",
        folder: Path | None = None,
        weights: Path | None = None,
    ) -> None:
        self.config, self.name, self.folder, self.weights = config, name, folder, weights

    @abstractmethod
    def build_network(self) -> "Network":
        """A new network for `config`. A mistake in the config raises UserError."""

    @property
    def streams(self) -> list[str]:
        branches = self.config.get("frontend_conf") or {}
        return [stream for stream in ("audio", "video") if branches.get(stream) is not None]

    @property
    def roi_size(self) -> int | None:
        return self.config["roi_size"] if "video" in self.streams else None

    @property
    def crop_scale(self) -> float:
        video = (self.config.get("frontend_conf") or {}).get("video")
        is_auto_avsr = isinstance(video, dict) and str(video.get("type")).lower() == "auto_avsr"
        return _AUTO_AVSR_CROP_SCALE if is_auto_avsr else CROP_SCALE

    def espnet_keys(self) -> dict[str, Any]:
        """What config.yaml needs besides, if stock ESPnet is to build this family."""
        return {}

    @cached_property
    def network(self) -> "Network":
        """The network with its trained weights, in eval mode."""
        from espnet_avsr.nn.checkpoint import load_weights
        from espnet_avsr.nn.lora import Lora

        network = self.build_network()
        if self.weights:
            lora = self.config.get("lora_conf")
            with Lora(**lora).merging_into(network) if lora else nullcontext():
                load_weights(network, self.weights)
        return network.eval()

    @cached_property
    def info(self) -> "ModelInfo":
        from espnet_avsr.search.interface import ModelInfo

        video = self.network.video
        info = ModelInfo(
            uses_audio="audio" in self.streams,
            pixels=video.pixels if video else None,
            roi_size=self.config["roi_size"],
            crop_scale=self.crop_scale,
            longest=self.config["longest"],
            lang=self.config["lang"],
            parameters=sum(weight.numel() for weight in self.network.parameters()),
        )
        # A branch whose stream the training data lacked would only add noise, so it gets no input.
        return info.without(self.config.get("untrained_stream"))

    def ctc_output(self, device: str | None = "cpu", precision: str = "fp32") -> "AcousticModel":
        import torch

        from espnet_avsr.nn.batch import batch_clips
        from espnet_avsr.nn.precision import cast_to_bf16
        from espnet_avsr.runtime.device import choose_device, gains_from_bf16
        from espnet_avsr.search.ctc import AcousticModel
        from espnet_avsr.text.tokens import BLANK

        if not self.has_ctc:
            return super().ctc_output(device, precision)
        chosen = choose_device(device)
        info, network = self.info, self.network.to(chosen)
        if precision == "auto" and gains_from_bf16(chosen):
            cast_to_bf16(network)

        @torch.inference_mode()
        def log_probs(clips: Sequence["Clip"]) -> list["np.ndarray"]:
            encoded, lengths = network.encode(**batch_clips(clips, chosen))
            padded = network.ctc_log_probs(encoded).cpu().numpy()
            return [row[:length] for row, length in zip(padded, lengths.tolist(), strict=True)]

        split = Tokenizer(self.folder).split if self.folder and (self.folder / BPE_FILE).exists() else None
        return AcousticModel(info, network.token_list, network.token_list.index(BLANK), log_probs, split)

    def save_pretrained(self, key: str, folder: Path) -> None:
        from espnet_avsr.nn.ctc_head_file import save_head

        stream = key.partition(".")[0]
        candidates = [each for each in self.network.pretrained_networks().values() if each.key.startswith(stream)]
        if not candidates:
            return super().save_pretrained(key, folder)
        index = -1 if key.endswith("second") else 0
        candidates[index].save(folder)
        if head := self.network.head_on_pretrained:
            save_head(folder, head, self.network.token_list, [each.net for each in candidates], index)
        return None


@dataclass(frozen=True)
class ModelFacts:
    """What the recipe adds to a training config, in config.yaml."""

    token_list: list[str]
    token_type: str = "char"
    bpemodel: str | None = None
    lang: str = "kk"
    roi_size: int = 96
    longest: float = 20.0  # the seconds of the longest training utterance
    untrained_stream: str | None = None  # a stream that the training data lacked
