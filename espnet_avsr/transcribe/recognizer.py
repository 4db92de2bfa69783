"""The Python API."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from espnet_avsr.align.boundaries import FILE, Boundaries
from espnet_avsr.align.ctc_alignment import timed_words
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.models.published import PUBLISHED
from espnet_avsr.runtime.device import within_memory
from espnet_avsr.search.hotwords import read_hotwords
from espnet_avsr.search.interface import Search, Word
from espnet_avsr.store.decoding import SearchRequest
from espnet_avsr.store.folder import TIMING
from espnet_avsr.store.loader import load_model
from espnet_avsr.text.inverse import DIGIT_LANGUAGES
from espnet_avsr.transcribe import writing
from espnet_avsr.transcribe.recording import Excerpt
from espnet_avsr.transcribe.speakers import SpeakerCount
from espnet_avsr.transcribe.transcript import Transcript
from espnet_avsr.transcribe.transcription import Transcription

if TYPE_CHECKING:
    from espnet_avsr.punctuation.punctuator import Punctuator

type OnProgress = Callable[[float, float], None]

_MAX_SHORT_SECONDS = 60  # a longer recording fills most of a batch by itself


class Recognizer:
    """Load it once, with `Recognizer.load`, and give it any number of recordings, from one thread at a time."""

    def __init__(
        self,
        search: Search,
        boundaries: Boundaries | None = None,
        punctuator: "Punctuator | None" = None,
        digits: bool = False,
    ) -> None:
        if digits and search.info.lang not in DIGIT_LANGUAGES:
            raise UserError("--digits works for Kazakh and Russian models only")
        self._search = search
        self._boundaries = boundaries
        self._punctuator = punctuator
        self._digits = digits

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = PUBLISHED,
        *,
        lang: str | None = None,
        lm: str | Path | None = None,
        lexicon: str | Path | None = None,
        punctuation: str | Path | None = None,
        digits: bool = False,
        inference_config: str | Path | None = None,
        inference_args: str = "",
        device: str | None = None,
        hotwords: str | os.PathLike[str] | Iterable[str] | None = None,
    ) -> "Recognizer":
        """Load a model. Whatever cannot be loaded raises UserError.

        model: an `exp/asr_<tag>` folder, a pack, an export, the published Kazakh-Russian models (a folder or a hub
            name), or a CTC or Whisper model of transformers. The published models are TorchScript, which is code.
        lang: which of the published models (kk, ru or rukk), or the language that Whisper is to write: a code, rukk
            for Kazakh and Russian, or auto.
        lm, lexicon: a word n-gram (ARPA or KenLM's binary) and its words. "none" turns off the model's own.
        punctuation: a model of `punctuate train`, to add marks and capitals.
        digits: write numbers as digits.
        inference_config, inference_args: the search, as for stage 12.
        device: "cpu", "cuda" or "cuda:N". The default is a GPU if there is one that works.
        hotwords: names and terms to prefer, as a list, or as a file with one on each line.
        """
        preferred = () if hotwords is None else read_hotwords(hotwords)
        loaded = load_model(model, lang)
        request = SearchRequest(lm, lexicon, inference_config, inference_args, device)
        search = request.decoding_for(loaded).with_hotwords(preferred).search_of(loaded)
        timing = loaded.folder / TIMING / FILE if loaded.folder else None
        boundaries = Boundaries.load(timing) if timing and timing.exists() else None
        if punctuation is None:
            return cls(search, boundaries, digits=digits)
        from espnet_avsr.punctuation.punctuator import Punctuator

        return cls(search, boundaries, Punctuator.load(punctuation, device), digits)

    @property
    def lang(self) -> str:
        """The model's main language, such as "kk". With "rukk" or "auto", a segment may be in another."""
        return self._search.info.lang

    def transcribe(
        self,
        path: str | os.PathLike[str] | np.ndarray | None = None,
        *,
        sample_rate: int = SAMPLE_RATE,
        video: np.ndarray | None = None,
        fps: float = FRAME_RATE,
        speakers: SpeakerCount | None = None,
        on_progress: OnProgress | None = None,
    ) -> Transcript:
        """The words of a recording, with their times and confidences. One that cannot be used raises UserError.

        path: a sound or video file; or samples, (samples,) or (samples, channels), at `sample_rate`.
        video: whole RGB frames, uint8 (frames, height, width, 3), at `fps`, in place of the file's picture.
        speakers: label each segment's speaker. Give their number, or "auto" to have it found.
        on_progress: called now and then with the seconds done and the seconds in all.
        """
        transcription = Transcription(path, self._search.info, speakers, sample_rate, video, fps)
        (result,) = self._transcribe_together([transcription], on_progress)
        if isinstance(result, UserError):
            raise result
        return result

    def transcribe_many(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        speakers: SpeakerCount | None = None,
        on_progress: OnProgress | None = None,
    ) -> Iterator[Transcript | UserError]:
        """For each file in turn, what `transcribe` returns or the UserError that it raises.

        It is faster for short files, which are decoded several at a time. `on_progress` is called for long files only.
        """
        short: list[Transcription] = []
        for path in paths:
            transcription = Transcription(path, self._search.info, speakers)
            is_long = transcription.seconds > _MAX_SHORT_SECONDS
            if not is_long:
                short.append(transcription)
            if is_long or len(short) == self._search.batch_size:
                yield from self._transcribe_together(short)
                short = []
            if is_long:
                yield from self._transcribe_together([transcription], on_progress)
        yield from self._transcribe_together(short)

    def _transcribe_together(
        self, transcriptions: Sequence[Transcription], on_progress: OnProgress | None = None
    ) -> Iterator[Transcript | UserError]:
        excerpts = ((owner, excerpt) for owner in transcriptions for excerpt in owner.excerpts())
        for batch in batched(excerpts, self._search.batch_size):
            self._decode(batch)
            owner, last = batch[-1]
            if on_progress:
                on_progress(min(last.start + last.seconds, owner.seconds), owner.seconds)
        for transcription in transcriptions:
            try:
                yield self._in_written_form(transcription.finish())
            except UserError as error:
                yield error

    def _decode(self, batch: Sequence[tuple[Transcription, Excerpt]]) -> None:
        with within_memory('lower batch_size with --inference_args "--batch_size 1"'):
            hypotheses = self._search.decode([excerpt.clip for _, excerpt in batch])
        for (owner, excerpt), hypothesis in zip(batch, hypotheses, strict=True):
            sound = excerpt.clip.sound
            start = excerpt.start
            place = partial(self._boundaries.place, sound) if self._boundaries and len(sound) else None
            words = tuple(
                Word(word.text, round(start + word.start, 3), round(start + word.end, 3), round(word.confidence, 4))
                for word in timed_words(hypothesis, excerpt.seconds, place)
            )
            owner.add(excerpt, words, hypothesis.lang)

    def _in_written_form(self, transcript: Transcript) -> Transcript:
        segments = list(transcript.segments)
        if self._punctuator:
            segments = writing.punctuated(segments, self._punctuator)
        if self._digits:
            segments = [writing.with_digits(segment, segment.lang or self.lang) for segment in segments]
        return replace(transcript, text=" ".join(segment.text for segment in segments), segments=tuple(segments))
