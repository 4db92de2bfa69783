"""A contact sheet: one row of lip crops for each of a sample of clips."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from espnet_avsr.media.crop_file import Pixels, load_crops

_MAX_ROWS = 20
_COLUMNS = 12
_CROP_PIXELS = 80
_ROW_PIXELS = _CROP_PIXELS + 2
_LABEL_PIXELS = 260
_LABEL_CHARACTERS = 32


def write_contact_sheet(path: Path, crop_files: Mapping[str, str]) -> None:
    """Rows are spread evenly over `crop_files`, a file for each label, and columns over each clip."""
    from matplotlib.font_manager import findfont  # its DejaVu Sans has the Kazakh letters
    from PIL import Image, ImageDraw, ImageFont

    labels = sorted(crop_files)
    labels = [labels[row] for row in np.linspace(0, len(labels) - 1, min(_MAX_ROWS, len(labels)), dtype=int)]
    sheet = Image.new("RGB", (_LABEL_PIXELS + _COLUMNS * _CROP_PIXELS, len(labels) * _ROW_PIXELS), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.truetype(findfont("DejaVu Sans"), 13)
    for row, label in enumerate(labels):
        crops, face = load_crops(Path(crop_files[label]), Pixels(_CROP_PIXELS))
        top = row * _ROW_PIXELS
        text = f"{label[-_LABEL_CHARACTERS:]}\na face in {face.sum()} of {len(face)} frames"
        draw.text((6, top + 22), text, "black", font)
        strip = np.hstack(list(crops[np.linspace(0, len(crops) - 1, _COLUMNS, dtype=int)]))
        sheet.paste(Image.fromarray(strip), (_LABEL_PIXELS, top))
    sheet.save(path, quality=90)
