"""A contact sheet: one row of lip crops for each of a sample of clips."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from espnet_avsr.media.crop_file import Pixels, load_crops

_ROWS, _COLUMNS, _SIDE, _LABEL = 20, 12, 80, 260


def write_contact_sheet(path: Path, crop_files: Mapping[str, str]) -> None:
    """Rows are spread evenly over `crop_files`, a file for each label, and columns over each clip."""
    from matplotlib.font_manager import findfont  # its DejaVu Sans has the Kazakh letters
    from PIL import Image, ImageDraw, ImageFont

    labels = sorted(crop_files)
    labels = [labels[row] for row in np.linspace(0, len(labels) - 1, min(_ROWS, len(labels)), dtype=int)]
    sheet = Image.new("RGB", (_LABEL + _COLUMNS * _SIDE, len(labels) * (_SIDE + 2)), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.truetype(findfont("DejaVu Sans"), 13)
    for row, label in enumerate(labels):
        crops, face = load_crops(Path(crop_files[label]), Pixels(_SIDE))
        top = row * (_SIDE + 2)
        draw.text((6, top + 22), f"{label[-32:]}\na face in {face.sum()} of {len(face)} frames", "black", font)
        strip = np.hstack(list(crops[np.linspace(0, len(crops) - 1, _COLUMNS, dtype=int)]))
        sheet.paste(Image.fromarray(strip), (_LABEL, top))
    sheet.save(path, quality=90)
