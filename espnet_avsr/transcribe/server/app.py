"""The server's routes, who may call them, and the queue in front of the model."""

import asyncio
import hmac
import ipaddress
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from espnet_avsr.io.errors import UserError
from espnet_avsr.transcribe.server.protocol import ApiError, TranscriptionRequest, read_request, response_for
from espnet_avsr.transcribe.server.uploads import check_stated_size, path_of, received_form
from espnet_avsr.transcribe.transcript import Transcript

if TYPE_CHECKING:
    from espnet_avsr.transcribe.recognizer import Recognizer

_CLIENT_HAS_LEFT = 499  # the status that nginx logs for it


@dataclass(frozen=True)
class ServerSettings:
    model_name: str
    api_key: str | None
    max_upload_megabytes: int
    max_requests: int  # being uploaded, waiting or being recognised
    lang: str | None = None  # as the user gave it, since it may be "rukk" or "auto"


def create_app(recognizer: "Recognizer", settings: ServerSettings) -> FastAPI:
    app = FastAPI(openapi_url=None)
    service = _TranscriptionService(recognizer, settings)

    async def authorise(request: Request) -> None:
        _check_caller(request, settings.api_key)

    @app.post("/v1/audio/transcriptions", dependencies=[Depends(authorise)])
    async def transcriptions(request: Request) -> Response:
        return await service.answer(request)

    @app.get("/v1/models", dependencies=[Depends(authorise)])
    async def models() -> dict[str, Any]:
        model = {"id": settings.model_name, "object": "model", "created": 0, "owned_by": "espnet-avsr"}
        return {"object": "list", "data": [model]}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "requests": service.request_count}

    for kind in (ApiError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _error_response)
    return app


async def _error_response(_request: Request, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return error.response()
    if isinstance(error, HTTPException):  # an unknown route, or a form that cannot be parsed
        return ApiError(error.status_code, error.detail).response()
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CLIENT_HAS_LEFT)
    return ApiError(500, "the server failed on this request; its log has the cause").response()


def _check_caller(request: Request, api_key: str | None) -> None:
    if api_key:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), api_key.encode()):
            raise ApiError(401, "the API key is missing or wrong: send it as 'Authorization: Bearer KEY'")
        return
    # A web page can make the user's browser call a loopback address. These two headers show when it does.
    host = "//" + request.headers.get("host", "localhost")
    if not (_is_local(host) and _is_local(request.headers.get("origin", host))):
        raise ApiError(403, "without an API key this server answers only at localhost, and not to other web sites")


def _is_local(url: str) -> bool:
    try:
        name = urlsplit(url).hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


class _TranscriptionService:
    """Recognises one upload at a time, in order of arrival, while the event loop goes on answering."""

    def __init__(self, recognizer: "Recognizer", settings: ServerSettings) -> None:
        self._recognizer = recognizer
        self._settings = settings
        self._worker = ThreadPoolExecutor(max_workers=1)
        self.request_count = 0  # only the event loop changes it, so it needs no lock

    async def answer(self, request: Request) -> Response:
        check_stated_size(request, self._settings.max_upload_megabytes)
        if self.request_count >= self._settings.max_requests:
            raise ApiError(429, f"the queue is full, with {self.request_count} requests: try again later")
        self.request_count += 1
        try:
            async with received_form(request, self._settings.max_upload_megabytes) as form:
                fields = read_request(form, self._settings.lang or self._recognizer.lang)
                transcript = await self._transcribe_unless_client_leaves(fields, request)
            return response_for(fields, transcript, self._recognizer.lang)
        finally:
            self.request_count -= 1

    async def _transcribe_unless_client_leaves(self, fields: TranscriptionRequest, request: Request) -> Transcript:
        has_left = threading.Event()
        job = self._worker.submit(self._transcribe, fields, has_left)

        async def watch_client() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            has_left.set()
            job.cancel()  # frees its place at once if it is still waiting

        watcher = asyncio.create_task(watch_client())
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if has_left.is_set():
                raise ClientDisconnect from None
            has_left.set()  # the server is being stopped by force
            raise
        finally:
            watcher.cancel()

    def _transcribe(self, fields: TranscriptionRequest, has_left: threading.Event) -> Transcript:
        def stop_if_client_has_left(_seconds_done: float, _seconds_in_all: float) -> None:
            if has_left.is_set():
                raise ClientDisconnect

        upload = fields.file
        speakers: Literal["auto"] | None = "auto" if fields.wants_speakers else None
        with path_of(upload.file) as path:
            try:
                return self._recognizer.transcribe(path, speakers=speakers, on_progress=stop_if_client_has_left)
            except UserError as error:
                raise ApiError(400, str(error).replace(str(path), upload.filename or "the file"), "file") from None
