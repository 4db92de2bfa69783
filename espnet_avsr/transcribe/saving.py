"""Saves a transcript in any format, and never over a file that a person has made or changed."""

from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.ownership import NotOurs, may_replace, owned_file
from espnet_avsr.transcribe.formats import render
from espnet_avsr.transcribe.transcript import Transcript


def save(transcript: Transcript, path: Path, format_name: str, overwrite: bool, made_from: object = None) -> None:
    """Raises NotOurs if a person's file is in the way. `made_from` is recorded for `is_current`."""
    if transcript.file and path.resolve() == transcript.file.resolve():
        raise UserError(f"{path} is the recording itself: give another name")
    if not (overwrite or may_replace(path)):
        raise NotOurs(path, "pass overwrite=True to replace it")
    text = _page(transcript, path, overwrite) if format_name == "html" else render(transcript, format_name)
    with owned_file(path, made_from, overwrite) as partial:
        partial.write_text(text, encoding="utf-8")


def _page(transcript: Transcript, path: Path, overwrite: bool) -> str:
    from espnet_avsr.transcribe.page import render_page

    if transcript.file is None:
        raise UserError("the html page plays the recording, so it needs a transcript that was made from a file")
    return render_page(transcript, transcript.file, path, overwrite)
