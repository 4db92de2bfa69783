"""`espnet-avsr roi`"""

import argparse
import sys
from functools import partial
from pathlib import Path

from espnet_avsr.cli.parser import Parser, outputs_for, report
from espnet_avsr.io.errors import USER_ERROR_STATUS, UserError
from espnet_avsr.io.ownership import NotOurs
from espnet_avsr.runtime.parallel import parallel_map


def add_arguments(parser: Parser) -> None:
    parser.add_argument("videos", metavar="VIDEO", type=Path, nargs="+")
    parser.add_argument(
        "--out", type=Path, required=True, help="gets <stem>.mp4 for each video, black where no face is"
    )
    parser.add_roi_size()
    parser.add_jobs()


def main(args: argparse.Namespace) -> int:
    from espnet_avsr.face.landmarks import model_path

    tasks = list(outputs_for(args.videos, args.out, ".mp4").items())
    status = 0
    model_path()  # fail once here, and not once for every video
    for result in parallel_map(partial(_crop, size=args.roi_size), tasks, args.nj, "lip crops"):
        if isinstance(result, UserError):
            report(result)
            status = USER_ERROR_STATUS
            continue
        summary, notes = result
        for note in notes:
            print(note, file=sys.stderr)
        print(summary)
    return status


def _crop(task: tuple[Path, Path], size: int) -> tuple[str, list[str]]:
    """Returns a line about the crops, and notes of what could not be decoded."""
    from espnet_avsr.face.extract import extract_lips
    from espnet_avsr.face.mouth_crops import is_our_crop_file
    from espnet_avsr.media.file import MediaFile

    video, out = task
    if out.exists() and not is_our_crop_file(out):  # a crop file says who wrote it, so it needs no record
        raise NotOurs(out, "give another --out")
    file = MediaFile(video)
    face = extract_lips(file, out, size)
    if not face.any():
        raise UserError(f"{video} has no {'face in it' if len(face) else 'picture'}, so there are no lips to crop")
    without_face = "" if face.all() else f", {(~face).sum()} of them with no face"
    return f"{out}: {len(face)} frames{without_face}", [f"{video}: {note}" for note in file.notes]
