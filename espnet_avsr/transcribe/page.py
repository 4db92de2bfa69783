"""Making the caption editor: one HTML file for correcting a transcript. Its code is in templates/editor."""

import base64
import os
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from espnet_avsr.io.digest import digest
from espnet_avsr.io.templates import render
from espnet_avsr.media.preview import playable
from espnet_avsr.transcribe.cues import Cue, cues_of
from espnet_avsr.transcribe.formats import readable
from espnet_avsr.transcribe.old_page import describe_old_page
from espnet_avsr.transcribe.transcript import Transcript


def render_page(transcript: Transcript, file: Path, page: Path, overwrite: bool = False) -> str:
    """The HTML to be saved as `page`. It links to the recording, or to a copy if browsers cannot play its format."""
    media = os.path.relpath(playable(file, page, overwrite).resolve(), page.resolve().parent)
    return render(
        "editor/page.html",
        title=readable(file.name),
        note=transcript.note,
        source=f"./{quote(os.fsencode(media))}",
        data=_editor_data(transcript, file),
        modules=_module_urls(),
    )


def _editor_data(transcript: Transcript, file: Path) -> dict[str, Any]:
    cues = cues_of(transcript)
    return {
        "name": readable(file.stem),
        "duration": _milliseconds(transcript.duration),
        "cues": [_cue_data(cue) for cue in cues],
        # The browser stores edits under this key, so they are never laid over the captions of another model.
        "key": digest(file.name, [(cue.start, cue.end, [word.text for word in cue.words]) for cue in cues]),
        "oldPage": describe_old_page(transcript, file),
    }


def _cue_data(cue: Cue) -> dict[str, Any]:
    # The editor divides text at spaces, and a written number such as "5 %" can hold one.
    words = [
        [text, _milliseconds(word.start), _milliseconds(word.end), word.confidence]
        for word in cue.words
        for text in word.text.split()
    ]
    return {"start": _milliseconds(cue.start), "end": _milliseconds(cue.end), "speaker": cue.speaker, "words": words}


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _module_urls() -> dict[str, str]:
    """The editor's JavaScript modules as data URLs, for an import map. That makes one file of them with no bundler."""
    urls = {}
    for file in sorted(files("espnet_avsr").joinpath("templates/editor").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".js"):
            code = base64.b64encode(file.read_bytes()).decode()
            urls[f"editor/{file.name}"] = f"data:text/javascript;base64,{code}"
    return urls
