"""Whisper as a recogniser, through transformers' own search and token times."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.nn.whisper import WhisperNetwork
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Word
from espnet_avsr.search.options import SearchOptions

_TOKENS_A_SECOND = 16  # twice what fast Kazakh takes; past it, Whisper is repeating itself
_FIRST_TOKEN = 0.4  # seconds


class WhisperSearch:
    """It searches greedily, as Whisper's own Python API does. With `timed`, words get times and confidences."""

    def __init__(self, model: WhisperNetwork, info: ModelInfo, options: SearchOptions, timed: bool) -> None:
        if options.search == "ngram":
            raise UserError("Whisper has no CTC head, so it cannot be searched with a word language model")
        self.info, self.batch_size = info.without(options.without), 1 if timed else options.batch_size
        self._model, self._timed = model, timed

    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        """A clip that is longer than the model's window is cut into equal parts."""
        window = self._model.window * SAMPLE_RATE
        parts = [np.array_split(c.sound, math.ceil(len(c.sound) / window)) if len(c.sound) else [] for c in clips]
        sounds = [part for own in parts for part in own]
        found, hypotheses = iter(self._words(sounds) if sounds else []), []
        for own in parts:
            words, start = list[Word](), 0.0
            for part in own:
                words += [replace(word, start=word.start + start, end=word.end + start) for word in next(found)]
                start += len(part) / SAMPLE_RATE
            score = sum(math.log(word.confidence or 1e-30) for word in words)
            texts = tuple(word.text for word in words)
            hypotheses.append(Hypothesis(" ".join(texts), texts, score=score, words=tuple(words)))
        return hypotheses

    @torch.inference_mode()
    def _words(self, sounds: Sequence[np.ndarray]) -> list[list[Word]]:
        net, tokenizer = self._model.tower.net, self._model.processor.tokenizer
        timed = self._timed and hasattr(net.generation_config, "alignment_heads")
        most = min(8 + _TOKENS_A_SECOND * max(map(len, sounds)) // SAMPLE_RATE, net.config.max_target_positions - 8)
        features = self._model.features(sounds)
        with warnings.catch_warnings(action="ignore"):
            net.set_attn_implementation("sdpa")  # the encoder's attention weights are not needed, and are huge
            encoded = net.model.encoder(features.input_features)
            output = net.generate(
                encoder_outputs=encoded,
                attention_mask=features.attention_mask,
                **self._model.prompt,
                max_new_tokens=most,
                return_token_timestamps=timed,
                force_unique_generate_call=True,
                return_dict_in_generate=True,
                output_scores=True,
            )
        steps, results = len(output["scores"]), []
        ids = output["sequences"][:, -steps:]
        chances = torch.stack([s.softmax(1).gather(1, ids[:, [n]])[:, 0] for n, s in enumerate(output["scores"])], 1)
        for row, sound in enumerate(sounds):
            own, seconds = ids[row].tolist(), len(sound) / SAMPLE_RATE
            count = next((n for n, token in enumerate(own) if token == tokenizer.eos_token_id), len(own))
            times = np.linspace(0, seconds, count + 1)
            if timed:  # it gives where each token ends, so the silence before the first would count as its own
                ends = output["token_timestamps"][row, -steps:].cpu().numpy()
                times = np.r_[ends[0] - _FIRST_TOKEN, ends].clip(0, seconds)
            pieces = tokenizer.convert_ids_to_tokens(own[:count])
            starts = [n for n, piece in enumerate(pieces) if n == 0 or piece.startswith("Ġ")]  # Ġ is a space
            words = [
                Word(text, float(times[a]), float(times[b]), float(chances[row, a:b].min()))
                for a, b in pairwise([*starts, count])
                if (text := "".join(tokenizer.decode(own[a:b], skip_special_tokens=True).split()))
            ]
            results.append(words)
        return results
