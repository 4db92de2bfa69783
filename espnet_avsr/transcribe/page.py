"""The page on which a person corrects a transcript."""

import os
from pathlib import Path
from urllib.parse import quote

from espnet_avsr.io.digest import digest
from espnet_avsr.io.templates import render
from espnet_avsr.media.preview import playable
from espnet_avsr.transcribe.cues import MAX_LINE_CHARACTERS, MAX_LINES, cues_of
from espnet_avsr.transcribe.formats import readable
from espnet_avsr.transcribe.transcript import Transcript

DOUBTFUL = 0.8  # a word with less confidence is marked


def render_page(transcript: Transcript, file: Path, page: Path, overwrite: bool = False) -> str:
    """It links to the recording, or to a copy beside the page if browsers cannot play its format."""
    cues = [
        {"start": cue.start, "end": cue.end, "words": [[w.text, w.start, w.confidence] for w in cue.words]}
        for cue in cues_of(transcript)
    ]
    media = os.path.relpath(playable(file, page, overwrite).resolve(), page.resolve().parent)
    data = {"name": readable(file.stem), "cues": cues, "doubtful": DOUBTFUL}
    data |= {"line": MAX_LINE_CHARACTERS, "lines": MAX_LINES}
    # Edits belong to these very captions, and must not be laid over those of another model.
    data["key"] = digest(file.name, [(cue["start"], cue["end"]) for cue in cues], transcript.text)
    values = {"title": readable(file.name), "note": transcript.note, "source": f"./{quote(os.fsencode(media))}"}
    return render("captions.html", data=data, **values)
