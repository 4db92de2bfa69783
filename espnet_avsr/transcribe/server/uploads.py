"""Receives an upload within its limits, and lets the media reader open it."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import BinaryIO

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.types import Message

from espnet_avsr.transcribe.server.protocol import ApiError

BYTES_PER_MEGABYTE = 1 << 20
_FORM_OVERHEAD_BYTES = 1 << 16  # the other fields, and the lines between them
_MAX_FIELDS = 32
_MAX_STALL_SECONDS = 60
_OPEN_FILES = Path("/proc/self/fd")


def check_stated_size(request: Request, max_megabytes: int) -> None:
    """Refuses a large upload before any of it is read."""
    _check_size(int(request.headers.get("content-length", 0)), max_megabytes)


@asynccontextmanager
async def received_form(request: Request, max_megabytes: int) -> AsyncIterator[FormData]:
    """The request's fields. Its file has no name on disk, so it cannot outlast the block or the process."""
    received_bytes = 0

    async def receive_within_limits() -> Message:
        nonlocal received_bytes
        try:
            message = await asyncio.wait_for(request.receive(), _MAX_STALL_SECONDS)
        except TimeoutError:
            raise ApiError(408, f"the upload stopped for {_MAX_STALL_SECONDS} s: send it again") from None
        received_bytes += len(message.get("body", b""))
        _check_size(received_bytes, max_megabytes)  # a chunked upload states no size
        return message

    async with Request(request.scope, receive_within_limits).form(max_files=1, max_fields=_MAX_FIELDS) as form:
        yield form


def _check_size(size_bytes: int, max_megabytes: int) -> None:
    if size_bytes > max_megabytes * BYTES_PER_MEGABYTE + _FORM_OVERHEAD_BYTES:
        raise ApiError(413, f"the upload is over this server's limit of {max_megabytes} MB: compress it or cut it up")


@contextmanager
def path_of(upload: BinaryIO) -> Iterator[Path]:
    """A path at which the upload can be opened during the block. The client's own file name is never used."""
    if _OPEN_FILES.is_dir():  # Linux can open a file that has no name
        descriptor = upload.fileno()
        upload.flush()
        yield _OPEN_FILES / str(descriptor)
        return
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(upload, copy)
        copy.flush()
        yield Path(copy.name)
