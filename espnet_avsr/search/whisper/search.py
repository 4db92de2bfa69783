"""From clips to words with Whisper. Stage 12 and `transcribe` both use this search."""

import math
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, pairwise
from typing import Any

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.search.hotwords import HotwordMatcher
from espnet_avsr.search.interface import Hypothesis, ModelInfo, Word
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.search.whisper.beam import BeamSearch, Path, Task
from espnet_avsr.search.whisper.engine import MAX_UTTERANCES, Engine
from espnet_avsr.search.whisper.loops import (
    ALARM_REPEATED_TOKENS,
    find_repeats,
    first_false_copy,
    first_stalled_token,
    may_be_looping,
)
from espnet_avsr.search.whisper.parts import Part, fit_to_window, skipped_speech
from espnet_avsr.search.whisper.vocabulary import Vocabulary
from espnet_avsr.search.whisper.window import Window, log_mel
from espnet_avsr.search.whisper.word_times import focus_frames, sharpest_heads, word_spans

type Encode = Callable[[Clip], np.ndarray | None]

_MAX_TOKENS_PER_SECOND = 20  # fast Kazakh takes 13
_SPARE_TOKENS = 8
_MAX_LOOP_REPAIRS = 3
_POOR_MEAN_LOG_PROB = -1.0  # Whisper's own threshold
_FAILED_MEAN_LOG_PROB = -1.5  # small models are often poor at Kazakh in any window, so the fallback waits for worse
_MIN_HOTWORD_BEAM = 4  # a hotword's bonus can be taken back only if there is another hypothesis to turn to
_BATCH_MEMORY_BYTES = 2**29
# Whisper has seen little Kazakh. It often takes it for Turkish or, with Russian words in it, for Russian.
_KAZAKH_PRIOR_LOG_ODDS = 2.0


@dataclass(frozen=True)
class _Result:
    part: Part
    language: str
    path: Path
    attention: np.ndarray  # (tokens + 1, frames): a row for each token, and one for the end

    @property
    def quality(self) -> float:
        """The mean log-probability of the tokens. A search that never ended is poor, however sure it was."""
        mean = float(np.mean(self.path.log_probs)) if self.path.tokens else -math.inf
        return mean if self.path.ended else mean + _POOR_MEAN_LOG_PROB


class WhisperSearch:
    def __init__(
        self, engine: Engine[Any], info: ModelInfo, options: SearchOptions, lang: str, encode: Encode | None = None
    ) -> None:
        """`lang` is a language, "rukk" or "auto".

        `encode` is asked about each clip that has a face. It gives the encoder's output (T, D), or None to leave the
        clip to the engine's own encoder.
        """
        if options.search == "ngram":
            raise UserError("Whisper has no CTC head, so it cannot be searched with a word language model")
        self.info, self.batch_size = info.without(options.without), options.batch_size
        self._engine, self._facts, self._encode_with_lips = engine, engine.assets.facts, encode
        self._shortens_window = engine.shortens_window and options.window == "short"
        self._vocabulary = Vocabulary(engine.assets)
        self._languages = self._vocabulary.candidates(lang)
        beam_size = 1 if options.search == "greedy" else options.beam_size
        hotwords = None
        if options.hotwords:
            beam_size = max(beam_size, _MIN_HOTWORD_BEAM)
            forms = {form for word in options.hotwords for form in (word, word.lower(), word[0].upper() + word[1:])}
            spellings = [self._vocabulary.spelling(token) for token in range(self._facts.vocabulary_size)]
            hotwords = HotwordMatcher(forms, spellings)
        self._capitalised = {word.lower(): word for word in options.hotwords}
        self._search = BeamSearch(beam_size, self._vocabulary.end, hotwords, options.hotword_weight)

    def decode(self, clips: Sequence[Clip]) -> list[Hypothesis]:
        window = self._facts.window_frames
        clips = [clip if clip.face.any() else Clip(clip.sound) for clip in clips]
        parts = [part for number, clip in enumerate(clips) for part in fit_to_window(Part(number, 0, clip), window)]
        results: list[_Result] = []
        while parts:
            found = [result for batch in self._batches(parts) for result in self._decode_with_fallback(batch)]
            parts = []
            for result in filter(self._is_credible, found):
                for skipped in self._skipped_parts(result):
                    parts.append(skipped)
                    result.attention[:, skipped.start - result.part.start :][:, : skipped.frames] = 0
                results.append(result)
        return [
            self._hypothesis([result for result in results if result.part.clip_number == number])
            for number in range(len(clips))
        ]

    def _batches(self, parts: Iterable[Part]) -> Iterator[Sequence[Part]]:
        """Lazily, since `encode` may prepare the decoder for the clip that it was last given."""
        facts = self._facts
        memory_bytes = 2 * facts.decoder_layers * facts.window_frames * facts.width * 4  # keys and values, in float32
        usable = (part for part in map(self._with_lips, parts) if len(part.clip.sound) or part.encoded is not None)
        return batched(usable, min(self.batch_size, MAX_UTTERANCES, max(1, _BATCH_MEMORY_BYTES // memory_bytes)))

    def _with_lips(self, part: Part) -> Part:
        """Lips that are not used are dropped, so that their length cannot change the window, and with it the words."""
        encoded = self._encode_with_lips(part.clip) if self._encode_with_lips and part.clip.face.any() else None
        return replace(part, clip=Clip(part.clip.sound)) if encoded is None else replace(part, encoded=encoded)

    def _decode_with_fallback(self, parts: Sequence[Part]) -> list[_Result]:
        """A part that does poorly in a shortened window is tried in the whole one too."""
        windows = [self._window(part) for part in parts]
        results = self._decode_parts(parts, windows)
        whole = Window.whole(self._facts.window_frames)
        poor = [
            number
            for number, result in enumerate(results)
            if result.quality < _FAILED_MEAN_LOG_PROB
            and result.part.skipped_by is None
            and len(windows[number].positions) < len(whole.positions)
        ]
        if poor:
            retried = self._decode_parts([parts[number] for number in poor], [whole] * len(poor))
            for number, result in zip(poor, retried, strict=True):
                results[number] = max(results[number], result, key=lambda each: each.quality)
        return results

    def _window(self, part: Part) -> Window:
        if self._shortens_window and part.encoded is None:
            return Window.shortened(part.frames, self._facts.window_frames)
        return Window.whole(self._facts.window_frames)

    def _decode_parts(self, parts: Sequence[Part], windows: Sequence[Window]) -> list[_Result]:
        memories = [self._encode(part, window) for part, window in zip(parts, windows, strict=True)]
        languages = self._detect_languages(memories)
        tasks = [self._task(part, language, Path()) for part, language in zip(parts, languages, strict=True)]
        paths = self._search(self._engine.decoder(memories, self._vocabulary.text_only), tasks)
        return [self._without_loops(*each) for each in zip(parts, memories, languages, paths, strict=True)]

    def _encode(self, part: Part, window: Window) -> Any:
        if part.encoded is not None:
            return self._engine.remember(part.encoded)
        features = log_mel(part.clip.sound, self._engine.assets.mel_filters, self._facts.window_frames)
        return self._engine.encode(features, window)

    def _detect_languages(self, memories: Sequence[Any]) -> list[str]:
        if len(self._languages) == 1:
            return self._languages * len(memories)
        decoder = self._engine.decoder(memories, np.zeros(self._facts.vocabulary_size, np.float32))
        log_probs = decoder.step(np.full((len(memories), 1), self._vocabulary.start), np.arange(len(memories)))
        log_probs[:, self._vocabulary.languages["kk"]] += _KAZAKH_PRIOR_LOG_ODDS
        tokens = [self._vocabulary.languages[language] for language in self._languages]
        return [self._languages[best] for best in log_probs[:, tokens].argmax(axis=1)]

    def _task(self, part: Part, language: str, start: Path, banned: Sequence[int] = ()) -> Task:
        """The search stops at a repeat, for `_without_loops` to judge it; but not at once, if it starts in one."""
        prompt = self._vocabulary.prompt(language)
        first_check = len(start.tokens) + ALARM_REPEATED_TOKENS if may_be_looping(start.tokens) else 0
        must_stop = partial(_must_stop, first_check, self._token_limit(part))
        return Task(prompt, must_stop, start, banned if start.tokens else [*banned, self._vocabulary.end])

    def _token_limit(self, part: Part) -> int:
        return min(
            _MAX_TOKENS_PER_SECOND * part.frames // ENCODER_RATE + _SPARE_TOKENS, self._facts.max_tokens - _SPARE_TOKENS
        )

    def _without_loops(self, part: Part, memory: Any, language: str, path: Path) -> _Result:
        """Cut each loop off at its first false copy, and search on from there with another token."""
        repairs, banned = 0, dict[int, list[int]]()
        while True:
            attention = self._attention(part, memory, language, path)
            focus = focus_frames(attention)
            loop = first_false_copy(find_repeats(path.tokens), focus)
            if loop is None and path.ended:
                return _Result(part, language, path, attention)
            if loop is None and len(path.tokens) >= self._token_limit(part):
                length = first_stalled_token(focus[:-1])
                return _Result(part, language, path.cut(length), attention[: length + 1])
            if loop is not None:
                banned.setdefault(loop, []).append(path.tokens[loop])
                path, repairs = path.cut(loop), repairs + 1
                if repairs > _MAX_LOOP_REPAIRS:
                    return _Result(part, language, path, attention[: loop + 1])
            task = self._task(part, language, path, banned.get(len(path.tokens), ()))
            (path,) = self._search(self._engine.decoder([memory], self._vocabulary.text_only), [task])

    def _attention(self, part: Part, memory: Any, language: str, path: Path) -> np.ndarray:
        """The mean of the alignment heads. If the model names none, they are chosen from its upper layers."""
        facts, prompt = self._facts, self._vocabulary.prompt(language)
        upper_layers = range(facts.decoder_layers // 2, facts.decoder_layers)
        heads = facts.alignment_heads or [
            [layer, head] for layer in upper_layers for head in range(facts.decoder_heads)
        ]
        attention = self._engine.attention(memory, [*prompt, *path.tokens], heads)[:, len(prompt) - 1 :, : part.frames]
        return (attention if facts.alignment_heads else sharpest_heads(attention)).mean(axis=0)

    def _skipped_parts(self, result: _Result) -> list[Part]:
        part = result.part
        if part.encoded is not None:  # speech that the lips do not go with is another person's
            return []
        return [
            replace(part.between(start, stop), skipped_by=self._plain_words(result), is_end=stop == part.frames)
            for start, stop in skipped_speech(part, focus_frames(result.attention)[: len(result.path.tokens)])
        ]

    def _is_credible(self, result: _Result) -> bool:
        """What seemed to be skipped may be noise, or words that were decoded and whose attention went astray."""
        earlier, words = result.part.skipped_by, self._plain_words(result)
        if earlier is None:
            return True
        if result.part.is_end:
            return result.quality > _POOR_MEAN_LOG_PROB or words == earlier
        return result.quality > _POOR_MEAN_LOG_PROB and sum(word in earlier for word in words) < len(words) / 2

    def _plain_words(self, result: _Result) -> tuple[str, ...]:
        return tuple(text.lower().strip(string.punctuation) for text, _ in self._vocabulary.words(result.path.tokens))

    def _hypothesis(self, results: Sequence[_Result]) -> Hypothesis:
        in_order = sorted((word for result in results for word in self._words(result)), key=lambda word: word.start)
        # A doubtful word beside a skipped stretch may reach over it.
        words = tuple(replace(word, end=min(word.end, after.start)) for word, after in pairwise(in_order))
        words += tuple(in_order[-1:])
        texts = tuple(word.text for word in words)
        score = sum(sum(result.path.log_probs) for result in results)
        return Hypothesis(
            " ".join(texts), texts, score=score, words=words, lang=results[0].language if results else None
        )

    def _words(self, result: _Result) -> Iterator[Word]:
        part, words = result.part, self._vocabulary.words(result.path.tokens)
        attention = result.attention.copy()
        for row, token in enumerate(result.path.tokens):
            if self._vocabulary.is_punctuation(token):  # it has no sound, and attends to the next word's
                attention[row] = 0
        spans = word_spans(attention, [tokens for _, tokens in words], part.levels()[: attention.shape[1]])
        has_capitals = any(text != text.lower() for text, _ in words)
        for (text, tokens), (start, stop) in zip(words, spans, strict=True):
            if has_capitals:
                text = self._with_hotword_capitals(text)
            confidence = math.exp(min(result.path.log_probs[tokens]))
            yield Word(text, (part.start + start) / ENCODER_RATE, (part.start + stop) / ENCODER_RATE, confidence)

    def _with_hotword_capitals(self, text: str) -> str:
        """The search also accepts a hotword in lower case, which is how tuned models write."""
        stem = text.rstrip(string.punctuation)
        return self._capitalised.get(stem, stem) + text[len(stem) :]


def _must_stop(first_check: int, token_limit: int, path: Path) -> bool:
    return len(path.tokens) >= token_limit or (len(path.tokens) >= first_check and may_be_looping(path.tokens))
