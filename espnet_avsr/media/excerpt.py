"""Copying a source, or a span of it, into the files of a corpus."""

from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound, save_sound
from espnet_avsr.media.source import Source


def write_excerpt(source: Source, folder: Path, name: str) -> None:
    """`<name>.mp4`, upright at 25 fps, and `<name>.wav`, which spares the sound a second lossy coding.

    Both are coded anew from the pixels and samples, so no tag, extra track or camera data comes along.
    """
    sound = read_sound(source.sound, source.span) if source.sound else np.zeros(0, np.float32)
    pictures = read_pictures(Path(source.picture), source.span) if source.picture else iter(())
    filmed = write_video(folder / f"{name}.mp4", (picture.whole() if picture else None for picture in pictures), sound)
    if sound.any():
        save_sound(folder / f"{name}.wav", sound)
    elif not filmed:
        raise UserError(f"{shown(Path(source.picture or source.sound or ''))} has no sound or picture there")
