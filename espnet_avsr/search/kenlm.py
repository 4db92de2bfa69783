"""Making a word n-gram and its lexicon with KenLM's own tools."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import write_lines
from espnet_avsr.search.options import WordLm

MAX_ORDER = 6  # of the KenLM in flashlight's wheel
_MAX_SORTING_MEGABYTES = 4000


def build_ngram(sentences: Sequence[str], order: int, folder: Path) -> int:
    """Write lm.arpa, lm.bin and words.lst in `folder`, and return the number of words."""
    files, arpa = WordLm.in_folder(folder), folder / "lm.arpa"
    text = "".join(f"{line}\n" for line in sentences).encode()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        memory = f"{min(100 + 10 * len(text) // 2**20, _MAX_SORTING_MEGABYTES)}M"
        # The fallback is for small texts, whose counts give no Kneser-Ney discounts.
        _run("lmplz", "-o", order, "--discount_fallback", "-S", memory, "-T", scratch, "--arpa", arpa, text=text)
    _run("build_binary", arpa, files.lm)
    words = sorted({word for sentence in sentences for word in sentence.split()})
    write_lines(files.files[1], (f"{word}\t{' '.join(word)} |" for word in words))
    return len(words)


def _run(tool: str, *arguments: object, text: bytes = b"") -> None:
    process = subprocess.run([_tool(tool), *map(str, arguments)], input=text, capture_output=True, check=False)
    if process.returncode:
        messages = process.stderr.decode(errors="replace").strip().splitlines() or [f"exit status {process.returncode}"]
        raise UserError(f"KenLM's {tool} failed: {messages[-1]}")


def _tool(name: str) -> str:
    """The program on PATH, or else our own copy, which is built when it is first needed."""
    import pooch

    folder = Path(pooch.os_cache("espnet-avsr"), "kenlm")
    if not (found := shutil.which(name) or shutil.which(name, path=folder)):
        script = shutil.which("install_kenlm.sh") or Path(sysconfig.get_path("scripts"), "install_kenlm.sh")
        if subprocess.run(
            ["bash", script, folder], env=os.environ | {"PYTHON": sys.executable}, check=False
        ).returncode:
            raise UserError("KenLM's tools could not be built: put lmplz and build_binary on PATH")
    return found or str(folder / name)
