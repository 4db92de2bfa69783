"""The Python API."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from espnet_avsr.transcribe.account import Account
from espnet_avsr.transcribe.crosstalk import without_crosstalk
from espnet_avsr.transcribe.recording import Excerpt, open_recording
from espnet_avsr.transcribe.speakers import Diarizer, SpeakerCount, checked_count
from espnet_avsr.transcribe.transcript import Segment, Transcript

if TYPE_CHECKING:
    from espnet_avsr.punctuation.punctuator import Punctuator


class Recognizer:
    """Load it once, with `Recognizer.load`, and give it any number of recordings, one at a time."""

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
        on_progress: Callable[[float, float], None] | None = None,
    ) -> Transcript:
        """The words of a recording, with their times and confidences. One that cannot be used raises UserError.

        path: a sound or video file; or samples, (samples,) or (samples, channels), at `sample_rate`.
        video: whole RGB frames, uint8 (frames, height, width, 3), at `fps`, in place of the file's picture.
        speakers: label each segment's speaker. Give their number, or "auto" to have it found.
        on_progress: called now and then with the seconds done and the seconds in all.
        """
        info = self._search.info
        segments: list[Segment] = []
        count = None if speakers is None else checked_count(speakers)
        with open_recording(path, info, sample_rate, video, fps, needs_faces=speakers not in (None, 1)) as recording:
            account = Account(recording, info)
            diarizer = None if speakers is None else Diarizer(recording, count)
            for batch in batched(recording.excerpts(), self._search.batch_size):
                for excerpt, segment in self._segments(batch, account):
                    segments.append(segment)
                    if diarizer:
                        diarizer.add(excerpt, segment)
                if on_progress:
                    on_progress(min(batch[-1].start + batch[-1].seconds, recording.seconds), recording.seconds)
            if diarizer:
                segments = diarizer.labelled_segments()
        if account.lacking:
            raise UserError(f"{recording.name} has {account.lacking}, so this model has nothing to recognise")
        segments = writing.joined(without_crosstalk(segments))
        if self._punctuator:
            segments = writing.punctuated(segments, self._punctuator)
        if self._digits:
            segments = [writing.with_digits(segment, segment.lang or info.lang) for segment in segments]
        text = " ".join(segment.text for segment in segments)
        file = Path(path) if isinstance(path, str | os.PathLike) else None
        return Transcript(
            text, account.streams, account.note, recording.seconds, tuple(segments), account.left_out, file
        )

    def _segments(self, excerpts: Sequence[Excerpt], account: Account) -> Iterator[tuple[Excerpt, Segment]]:
        with within_memory('lower batch_size with --inference_args "--batch_size 1"'):
            hypotheses = self._search.decode([excerpt.clip for excerpt in excerpts])
        for excerpt, hypothesis in zip(excerpts, hypotheses, strict=True):
            sound = excerpt.clip.sound
            start = excerpt.start
            place = partial(self._boundaries.place, sound) if self._boundaries and len(sound) else None
            words = tuple(
                Word(word.text, round(start + word.start, 3), round(start + word.end, 3), round(word.confidence, 4))
                for word in timed_words(hypothesis, excerpt.seconds, place)
            )
            if account.accepts(excerpt, words):
                text = " ".join(word.text for word in words)
                segment = Segment(words[0].start, words[-1].end, text, excerpt.streams, words, lang=hypothesis.lang)
                yield excerpt, segment
