"""The fields of a transcription request, the response formats and the errors, as OpenAI's API has them."""

import math
import zlib
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import FormData, UploadFile

from espnet_avsr.transcribe.transcript import Segment, Transcript

_RESPONSE_FORMATS = ("json", "text", "srt", "vtt", "verbose_json", "diarized_json")
_GRANULARITIES = ("word", "segment")
_LANGUAGE_NAMES = {"kk": "kazakh", "ru": "russian", "en": "english"}
_MIXED_LANGUAGES = {"rukk": ("kk", "ru")}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}
_MIN_CONFIDENCE = 1e-4  # keeps the logarithm finite


class ApiError(Exception):
    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field

    def response(self) -> Response:
        kind = _ERROR_TYPES.get(self.status, "invalid_request_error")
        message = str(self).encode(errors="replace").decode()
        body = {"error": {"message": message, "type": kind, "param": self.field, "code": None}}
        return JSONResponse(body, self.status, _HEADERS.get(self.status))


@dataclass(frozen=True)
class TranscriptionRequest:
    file: UploadFile
    response_format: str
    granularities: frozenset[str]

    @property
    def wants_speakers(self) -> bool:
        return self.response_format == "diarized_json"


def read_request(form: FormData, server_lang: str) -> TranscriptionRequest:
    """Checks the fields. `model`, `prompt` and `temperature` are accepted and not used."""
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise ApiError(400, "there is no file: send the recording as the multipart/form-data field 'file'", "file")
    response_format = str(form.get("response_format") or "json")
    if response_format not in _RESPONSE_FORMATS:
        raise ApiError(400, f"response_format must be one of {', '.join(_RESPONSE_FORMATS)}", "response_format")
    if str(form.get("stream")).lower() in ("true", "1"):
        raise ApiError(400, "this server does not stream: leave out 'stream'", "stream")
    _check_language(str(form.get("language") or ""), server_lang)
    field = "timestamp_granularities"
    granularities = frozenset(map(str, [*form.getlist(f"{field}[]"), *form.getlist(field)]))
    if not granularities.issubset(_GRANULARITIES):
        raise ApiError(400, f"{field} can have only {' and '.join(_GRANULARITIES)}", field)
    if "word" in granularities and response_format != "verbose_json":
        raise ApiError(400, "word times need response_format verbose_json", field)
    return TranscriptionRequest(file, response_format, granularities)


def _check_language(asked: str, server_lang: str) -> None:
    """`server_lang` is a language, "rukk" or "auto"."""
    codes = _MIXED_LANGUAGES.get(server_lang, (server_lang,))
    accepted = {"", "auto", server_lang, *codes, *(_LANGUAGE_NAMES.get(code) for code in codes)}
    if server_lang != "auto" and asked.lower().partition("-")[0] not in accepted:
        message = f"this server's model writes {' and '.join(codes)}: leave out 'language', or start it with --lang"
        raise ApiError(400, message, "language")


def response_for(request: TranscriptionRequest, transcript: Transcript, model_lang: str) -> Response:
    if request.response_format == "text":
        return PlainTextResponse(f"{transcript.text}\n")
    if request.response_format in ("srt", "vtt"):
        return PlainTextResponse(transcript.render(request.response_format))
    body: dict[str, Any] = {
        "text": transcript.text,
        "usage": {"type": "duration", "seconds": math.ceil(transcript.duration)},
        "streams": transcript.streams,
        "note": transcript.note,
    }
    if request.response_format == "verbose_json":
        body["task"] = "transcribe"
        body["language"] = _main_language(transcript, model_lang)
        body["duration"] = transcript.duration
        body["segments"] = [_segment(number, segment) for number, segment in enumerate(transcript.segments)]
    if request.wants_speakers:
        body["task"] = "transcribe"
        body["duration"] = transcript.duration
        body["segments"] = [_speaker_segment(number, segment) for number, segment in enumerate(transcript.segments)]
    if "word" in request.granularities:
        body["words"] = [
            {"word": word.text, "start": word.start, "end": word.end, "probability": word.confidence}
            for word in transcript.words
        ]
    return JSONResponse(body)


def _main_language(transcript: Transcript, model_lang: str) -> str:
    """The language of most words."""
    counts = Counter(segment.lang or model_lang for segment in transcript.segments for _ in segment.words)
    code = max(counts, key=counts.__getitem__, default=model_lang)
    return _LANGUAGE_NAMES.get(code, code)


def _speaker_segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "speaker": segment.speaker,
    }


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    text = segment.text.encode()
    return {
        "id": number,
        "start": segment.start,
        "end": segment.end,
        "text": segment.text,
        "avg_logprob": fmean(math.log(max(word.confidence, _MIN_CONFIDENCE)) for word in segment.words),
        "compression_ratio": len(text) / len(zlib.compress(text)),
        # Clients require these fields of Whisper's decoder, which have no meaning here.
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }
