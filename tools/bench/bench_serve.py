"""`espnet-avsr serve` under load: 200 requests from 8 of OpenAI's clients on loopback, a fifth of them bad files."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import openai
import psutil
from bench_setup import Row, data_folder

_REQUESTS = 200
_CLIENTS = 8
_MAX_GROWTH = 1.05  # of the server's memory, from the second quarter of the requests to the last
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    temporary_folder: Path
    log: Path

    def uploads_on_disk(self) -> list[str]:
        """The files in its temporary folder, with those that have no name and are still open. A pack does not count."""
        named = [str(path) for path in self.temporary_folder.iterdir() if path.is_file()]
        open_files = [str(link.resolve()) for link in Path(f"/proc/{self.pid}/fd").glob("*")]
        return named + [name for name in open_files if Path(name).parent == self.temporary_folder]

    def megabytes(self) -> float:
        return psutil.Process(self.pid).memory_info().rss / 2**20


@contextmanager
def running_server(options: Sequence[object], folder: Path, key: str = "") -> Iterator[Server]:
    """A server on a free port of loopback. Its log and its temporary files go to `folder`."""
    log = folder / "log"
    temporary_folder = folder.resolve() / "tmp"
    temporary_folder.mkdir()
    command = [sys.executable, "-m", "espnet_avsr", "serve", "--port", "0", *map(str, options)]
    environment = os.environ | {"TMPDIR": str(temporary_folder), "ESPNET_AVSR_API_KEY": key}
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
        try:
            while not (address := re.search(r"listening on http://127\.0\.0\.1:(\d+)/v1", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"the server did not start: {log.read_text()}")
                time.sleep(_POLL_SECONDS)
            yield Server(process.pid, int(address[1]), temporary_folder, log)
        finally:
            process.terminate()


def _uploads(model: Path) -> list[tuple[str, bytes, str | None]]:
    """Each file's name and content, and the text that the Python API gives for it. That is None for a bad file."""
    from espnet_avsr import Recognizer

    data = data_folder()
    recognizer = Recognizer.load(model)
    videos = sorted(data.glob("grid_s4/**/*.mp4"))[:3]
    sounds = ["joined.mp3", "chained.opus", "surround.ac3", "two_channels.wav", "one_word.wav"]
    good = [*videos, *(data / "faults" / name for name in sounds)] * 2
    texts = {file: recognizer.transcribe(file).text for file in set(good)}
    bad = {
        "empty.wav": b"",
        "text.mp3": b"not sound",
        "cut_off.mp4": (data / "awkward/cut_off.mp4").read_bytes(),
        "list.mp4": f"ffconcat version 1.0\nfile '{videos[0]}'\n".encode(),
    }
    return [(file.name, file.read_bytes(), texts[file]) for file in good] + [(*each, None) for each in bad.items()]


def measure(scratch: Path) -> Iterator[Row]:
    model = data_folder() / "models/grid_0.2.zip"
    uploads = _uploads(model)
    with running_server(["--model", model], scratch) as server:

        def send(number: int) -> tuple[bool, float]:
            name, content, text = uploads[number * 7 % len(uploads)]  # mixes good and bad ones
            with openai.OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="none", max_retries=0) as client:
                try:
                    is_right = client.audio.transcriptions.create(model="any", file=(name, content)).text == text
                except openai.APIStatusError as error:
                    is_right = text is None and error.status_code == 400 and name in error.message
            return is_right, server.megabytes()

        with ThreadPoolExecutor(_CLIENTS) as pool:
            are_right, megabytes = zip(*pool.map(send, range(_REQUESTS)), strict=True)
        left = server.uploads_on_disk()
    yield Row(f"right answers to {_CLIENTS} clients", f"{sum(are_right)} of {_REQUESTS}", "all", all(are_right))
    quarter = _REQUESTS // 4
    medians = [median(megabytes[start : start + quarter]) for start in range(0, _REQUESTS, quarter)]
    measured = ", ".join(f"{each:.0f}" for each in medians) + f" MB; at most {max(megabytes):.0f}"
    yield Row("median memory in each quarter", measured, "flat", medians[-1] <= _MAX_GROWTH * medians[1])
    yield Row("uploads left on disk", str(len(left)), "0", not left)
