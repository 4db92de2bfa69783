"""The CTC family: models that were trained elsewhere and take raw samples."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.cache import files_key, load_cached
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.extras import require
from espnet_avsr.io.files import shown
from espnet_avsr.io.hub import from_pretrained, local_model_files, split_revision
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.models.contract import Model
from espnet_avsr.models.published import LEXICON, LM, MODEL, OTHER_MODELS, TOKENS, PublishedModel
from espnet_avsr.search.options import WordLm
from espnet_avsr.text.tokens import canonical

if TYPE_CHECKING:
    import numpy as np

    from espnet_avsr.media.clip import Clip
    from espnet_avsr.nn.frozen_ctc import Wav2Vec2Ctc
    from espnet_avsr.nn.waveform_ctc import WaveformCtc
    from espnet_avsr.search.ctc import AcousticModel
    from espnet_avsr.search.interface import ModelInfo

_PROBE_SAMPLES = (5120, 10240)  # 0.32 s apart, which is a whole number of frames at all the usual rates
_ISO_639_3 = {"kk": "kaz", "ru": "rus", "en": "eng"}  # how MMS names its languages


class PretrainedCtc(Model):
    lang: str

    @property
    @abstractmethod
    def network(self) -> "WaveformCtc": ...

    @cached_property
    def info(self) -> "ModelInfo":
        from espnet_avsr.search.interface import ModelInfo

        return ModelInfo(lang=self.lang, parameters=sum(weight.numel() for weight in self.network.parameters()))

    def wav2vec2_ctc(self) -> "Wav2Vec2Ctc":
        from espnet_avsr.nn.frozen_ctc import Wav2Vec2Ctc

        return Wav2Vec2Ctc.of_waveform_ctc(self.network) or super().wav2vec2_ctc()

    def ctc_graph(self) -> "WaveformCtc":
        return self.network

    def ctc_output(self, device: str | None = "cpu", precision: str = "fp32") -> "AcousticModel":
        import torch

        from espnet_avsr.nn.precision import cast_to_bf16
        from espnet_avsr.runtime.device import choose_device, gains_from_bf16
        from espnet_avsr.search.ctc import AcousticModel

        chosen = choose_device(device)
        # bf16 is as fast as int8 and closer to float32, but many CPUs lack it.
        wants_int8 = precision == "int8" or (precision == "auto" and not gains_from_bf16(chosen))
        if wants_int8 and chosen.type == "cpu" and (int8 := self._int8_output()):
            return int8
        info, network = self.info, self.network.to(chosen)
        if precision != "fp32" and gains_from_bf16(chosen):
            cast_to_bf16(network)

        def log_probs(clips: Sequence["Clip"]) -> list["np.ndarray"]:
            """One at a time, because padding would change a base model's group norm."""
            return [network.log_probs(torch.from_numpy(clip.sound).to(chosen)).cpu().numpy() for clip in clips]

        # The edges cost a few frames, so the rate is taken from the difference between two lengths.
        short, long = (len(network.log_probs(torch.zeros(samples, device=chosen))) for samples in _PROBE_SAMPLES)
        rate = (long - short) * SAMPLE_RATE / (_PROBE_SAMPLES[1] - _PROBE_SAMPLES[0])
        return AcousticModel(info, network.tokens, network.blank, log_probs, rate=rate)

    @abstractmethod
    def _weight_files(self) -> list[Path]:
        """All that the network is made from, once it is loaded."""

    def _int8_output(self) -> "AcousticModel | None":
        """None unless it is a plain wav2vec2."""
        from espnet_avsr.nn.int8_wav2vec2 import GRAPHS_VERSION, Int8Wav2Vec2
        from espnet_avsr.nn.wav2vec2_graph import plain_parts, write_graphs
        from espnet_avsr.search.ctc import AcousticModel

        if (parts := plain_parts(self.network.net)) is None:
            return None
        key = digest(GRAPHS_VERSION, files_key(self._weight_files()))
        int8 = load_cached("wav2vec2", key, partial(write_graphs, parts), Int8Wav2Vec2)

        def log_probs(clips: Sequence["Clip"]) -> list["np.ndarray"]:
            return [int8.log_probs(clip.sound) for clip in clips]

        return AcousticModel(self.info, self.network.tokens, self.network.blank, log_probs, rate=int8.frame_rate)


class TransformersCtc(PretrainedCtc):
    """Any CTC model of transformers, by its hub name or folder."""

    def __init__(self, name: str, lang: str) -> None:
        self.name, self.lang = name, lang

    @cached_property
    def network(self) -> "WaveformCtc":
        from transformers import AutoFeatureExtractor, AutoTokenizer

        from espnet_avsr.nn.pretrained import load_pretrained
        from espnet_avsr.nn.waveform_ctc import WaveformCtc, WithFeatureExtractor

        net = load_pretrained(self.name, "AutoModelForCTC", OTHER_MODELS)
        try:
            tokenizer = from_pretrained(AutoTokenizer, self.name)
            extractor = from_pretrained(AutoFeatureExtractor, self.name)
        except (OSError, ValueError, TypeError) as error:
            cause = first_line(error)[:80]
            raise UserError(f"{self.name} has no usable vocabulary ({cause}); {OTHER_MODELS}") from None
        if getattr(tokenizer, "target_lang", None):
            self._choose_language(net, tokenizer)
        symbols = tokenizer.convert_ids_to_tokens(list(range(net.config.vocab_size)))
        separator = getattr(tokenizer, "word_delimiter_token", "|")
        tokens = canonical("|" if symbol == separator else symbol or "<unk>" for symbol in symbols)
        return WaveformCtc(WithFeatureExtractor(net, extractor), tokens, tokenizer.pad_token_id).eval()

    def _weight_files(self) -> list[Path]:
        return local_model_files(self.name)

    def _choose_language(self, net: Any, tokenizer: Any) -> None:
        """A multilingual model such as MMS has a vocabulary, an adapter and a CTC head for each language."""
        language = _ISO_639_3.get(self.lang, self.lang)
        try:
            tokenizer.set_target_lang(language)
            net.load_adapter(language, revision=split_revision(self.name)[1])
        except (OSError, ValueError) as error:
            cause = first_line(error)[:80]
            raise UserError(f"{self.name} has no adapter for {language} ({cause}): give another --lang") from None


class PublishedCtc(PretrainedCtc):
    """One language of the published Kazakh-Russian models. Its file is TorchScript, which is code."""

    def __init__(self, published: PublishedModel, name: str) -> None:
        self.name, self.lang = name, "ru" if published.lang == "ru" else "kk"
        self.published = published
        # This is the smallest file, so a download that cannot work fails at once.
        self._tokens = canonical(published.tokens())
        self._runs_script = False

    @cached_property
    def network(self) -> "WaveformCtc":
        """The script's weights in ordinary modules, which can run in bf16, if those give the script's own output."""
        import torch

        from espnet_avsr.nn.torchscript import load_script, rebuilt
        from espnet_avsr.nn.waveform_ctc import WaveformCtc

        script = load_script(file := self.published.file(MODEL))
        net = script if self._runs_script else rebuilt(script) or script
        network = WaveformCtc(net, self._tokens, blank=len(self._tokens) - 1).eval()
        try:
            with torch.jit.optimized_execution(False):
                classes = network.log_probs(torch.zeros(1)).shape[1]
        except (RuntimeError, IndexError, KeyError):
            raise UserError(f"{shown(file)} does not turn samples into CTC logits") from None
        if classes != len(self._tokens):
            counts = f"{len(self._tokens) - 1} symbols, but its model has {classes - 1}"
            raise UserError(f"{shown(self.published.file(TOKENS))} has {counts}")
        return network

    def ctc_output(self, device: str | None = "cpu", precision: str = "fp32") -> "AcousticModel":
        self._runs_script = precision == "fp32"
        return super().ctc_output(device, precision)

    def _weight_files(self) -> list[Path]:
        return [self.published.file(MODEL)]

    def has_word_lm(self) -> bool:
        return self.published.folder is None or self.published.find(LM) is not None

    def word_lm(self) -> WordLm | None:
        require("flashlight", "ngram", "this model's language model, which --lm none turns off,")
        lm = self.published.find(LM)
        return WordLm(lm, self.published.find(LEXICON)) if lm else None

    def save_pretrained(self, key: str, folder: Path) -> None:
        from espnet_avsr.nn.ctc_head_file import save_head
        from espnet_avsr.nn.torchscript import load_script, rebuilt

        file = self.published.file(MODEL)
        if (net := rebuilt(load_script(file))) is None:
            raise UserError(f"{shown(file)} is not wav2vec2 under a CTC head, so it cannot be trained")
        index = -1 if key.endswith("second") else 0
        net.encoders[index].save_pretrained(folder)
        save_head(folder, net.head, self._tokens, list(net.encoders), index)
