"""Lip crops, file in to file out on one core, against dlib on every frame."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import dlib
import numpy as np
from bench_setup import Row, data_folder, ratio, timed

from espnet_avsr.face import landmarks
from espnet_avsr.face.extract import extract_lips
from espnet_avsr.face.tracking import track_faces
from espnet_avsr.media.crop_file import save_crops
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.source import CROP_SCALE

_WINDOW = 13  # frames; AV-HuBERT's preparation averages over 12


def measure(scratch: Path) -> Iterator[Row]:
    others = sorted((data_folder() / "grid_other").iterdir())
    clips = [*others, *sorted((data_folder() / "grid" / "s1").iterdir())[5::150]]
    extract_lips(clips[0], scratch / "out.mp4", 96)  # loads dlib's models for both sides
    for rows, sources, targets in ((288, clips, (15, 4)), (720, clips[::2], (15, 4)), (1080, clips[1::4], (15, 2))):
        videos = (
            sources if rows == 288 else [enlarged(clip, scratch / f"{rows}{clip.stem}.mp4", rows) for clip in sources]
        )
        ours = sum(timed(partial(extract_lips, video, scratch / "out.mp4", 96))[0] for video in videos)
        mouths = np.concatenate([_our_track(video) for video in videos])
        settings = {"upsampled": (rows, 1), "at most 360 rows": (min(rows, 360), 0)}
        for (name, setting), target in zip(settings.items(), targets, strict=True):
            runs = [timed(partial(_baseline, video, scratch / "out.mp4", *setting)) for video in videos]
            theirs, eyes = np.concatenate([track for _, track in runs]).T
            per_frame = 1000 / len(mouths)
            yield ratio(
                f"{rows}p, dlib {name}", sum(s for s, _ in runs) * per_frame, ours * per_frame, target, "ms a frame"
            )
            errors = np.abs(mouths - theirs) / np.abs(eyes)
            share = np.mean(errors <= 0.03)
            measured = f"{share:.1%} of {len(errors)} frames; median {np.nanmedian(errors):.1%}"
            yield Row("… mouth within 3% of the eye distance", measured, "99%", bool(share >= 0.99))


def enlarged(clip: Path, out: Path, rows: int) -> Path:
    """The clip in a 16:9 frame, swaying as under a hand-held camera, in H.264 at a phone's bit rate."""
    width, scale = rows * 16 // 9, rows / 288
    with av.open(str(clip)) as source, av.open(str(out), "w") as target:
        options = {"preset": "veryfast"}
        stream = target.add_stream("libx264", 25, options, width=width, height=rows, bit_rate=4 * width * rows)
        for number, frame in enumerate(source.decode(video=0)):
            move = cv2.getRotationMatrix2D((0, 0), 2 * np.sin(number / 17), scale)
            move[:, 2] = (width - 360 * scale) / 2 + 8 * scale * np.sin(number / 11), 4 * scale * np.sin(number / 7)
            image: np.ndarray = cv2.warpAffine(
                frame.to_ndarray(format="rgb24"), move, (width, rows), borderMode=cv2.BORDER_REPLICATE
            )
            target.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        target.mux(stream.encode())
    return out


def _our_track(video: Path) -> list[complex]:
    """In dlib's coordinates, where a pixel's centre is a whole number."""
    found = (next(iter(poses.values()), None) for _, poses in track_faces(read_pictures(video)))
    return [pose.mouth - 0.5 - 0.5j if pose else np.nan for pose in found]


def _baseline(video: Path, out: Path, rows: int, upsample: int) -> np.ndarray:
    """Detect and fit on every frame, smooth, crop. Returns the smoothed mouth and eye-to-eye vector (T, 2)."""
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        reformat = partial(av.video.reformatter.VideoReformatter().reformat, format="rgb24", threads=1)
        images = [reformat(frame).to_ndarray() for frame in container.decode(video=0)]
    fits, scale = {}, len(images[0]) / rows
    for number, image in enumerate(images):
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        small = grey if scale == 1 else cv2.resize(grey, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        if boxes := landmarks.detector()(small, upsample):
            shape = landmarks.predictor()(grey, dlib.scale_rect(boxes[0], scale))
            points = np.array([complex(point.x, point.y) for point in shape.parts()])
            fits[number] = points[48:].mean(), points[42:48].mean() - points[36:42].mean()
    times = np.arange(-(_WINDOW // 2), len(images) + _WINDOW // 2)
    columns = (np.interp(times, list(fits), column) for column in zip(*fits.values(), strict=True))
    track = np.stack([np.convolve(column, np.ones(_WINDOW) / _WINDOW, "valid") for column in columns], 1)
    save_crops(out, (_crop(image, *pose) for image, pose in zip(images, track, strict=True)), 96)
    return track


def _crop(image: np.ndarray, mouth: complex, eyes: complex) -> av.VideoFrame:
    step = eyes * CROP_SCALE / 96
    corner = mouth - step * (47.5 + 47.5j)
    move = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    crop: np.ndarray = cv2.warpAffine(image, move, (96, 96), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return av.VideoFrame.from_ndarray(crop)
