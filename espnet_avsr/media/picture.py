"""Video frames at 25 a second, upright and with square pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from espnet_avsr.media.decode import timed_frames
from espnet_avsr.media.file import MediaFile, track
from espnet_avsr.media.source import FRAME_RATE, WHOLE, Span

cv2.setNumThreads(1)  # the images are small, and files are spread over the cores already

_PLANAR_FORMATS = {"yuv420p", "yuvj420p"}
_PLANE_SUBSAMPLING = (1, 2, 2)  # of Y, U and V
_THUMBNAIL_PIXELS = 32


@dataclass(frozen=True)
class View:
    """How stored pixels are shown: the size on screen, and the affine map from screen to stored coordinates.

    `origin` is where the screen's top left corner is stored. `right` and `down` are a step of one pixel on the screen.
    """

    width: float
    height: float
    origin: complex
    right: complex
    down: complex

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> "View":
        rotation = np.eye(2)  # it may also mirror
        if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
            rotation = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].T.astype(float)
            rotation /= np.linalg.norm(rotation, axis=0)
        to_screen = rotation @ np.diag([pixel_aspect, 1.0])
        to_stored = np.linalg.inv(to_screen)
        corners = to_screen @ np.array([[0, frame.width, 0, frame.width], [0, 0, frame.height, frame.height]])
        width, height = np.ptp(corners, axis=1)
        origin = complex(*(to_stored @ corners.min(axis=1)))
        return cls(width, height, origin, right=complex(*to_stored[:, 0]), down=complex(*to_stored[:, 1]))

    def step(self, vector: complex) -> complex:
        """A vector on the screen, in stored coordinates."""
        return vector.real * self.right + vector.imag * self.down


class Picture:
    """A decoded frame, from which patches are cut. The whole frame is never converted, turned or scaled.

    Points and vectors on the screen are complex numbers, x + iy with y downwards. A patch is given by its `centre`
    and by `across`, the vector along its top edge, which sets both its size and its tilt.
    """

    def __init__(self, frame: av.VideoFrame, view: View, reformatter: VideoReformatter) -> None:
        self.view = view
        if frame.format.name not in _PLANAR_FORMATS:
            frame = reformatter.reformat(frame, format="yuv420p", dst_color_range=ColorRange.MPEG, threads=1)
        self._frame = frame

    @cached_property
    def _planes(self) -> list[np.ndarray]:
        return [
            np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
            for plane in self._frame.planes
        ]

    def thumbnail(self) -> np.ndarray:
        """A sparse grid of grey values, which is enough to tell that the shot has changed."""
        return cv2.resize(self._planes[0], (_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS), interpolation=cv2.INTER_NEAREST)

    def grey(self, centre: complex, across: complex, width: int, height: int, smooth: bool = False) -> np.ndarray:
        """A patch of the luma plane. `smooth` is slower, and prevents aliasing."""
        return self._cut(0, centre, across, width, height, smooth)

    def whole(self, max_height: float = np.inf) -> av.VideoFrame:
        """The whole picture, upright, with even sides."""
        scale = min(1, max_height / self.view.height)
        width, height = (2 * max(1, round(side * scale / 2)) for side in (self.view.width, self.view.height))
        return self.colour(complex(width, height) / 2 / scale, width / scale, width, height)

    def colour(self, centre: complex, across: complex, width: int, height: int) -> av.VideoFrame:
        """A patch of even sides, in the frame's own colour space and range."""
        planes = [
            self._cut(plane, centre, across, width // subsampling, height // subsampling, smooth=True).ravel()
            for plane, subsampling in enumerate(_PLANE_SUBSAMPLING)
        ]
        patch = av.VideoFrame.from_numpy_buffer(np.concatenate(planes).reshape(-1, width), format="yuv420p")
        patch.colorspace = self._frame.colorspace
        patch.color_range = self._frame.color_range
        return patch

    def _cut(self, plane: int, centre: complex, across: complex, width: int, height: int, smooth: bool) -> np.ndarray:
        subsampling = _PLANE_SUBSAMPLING[plane]
        # Bilinear sampling aliases when it shrinks by 2 or more, so sample more finely and then average.
        oversampling = max(1, int(abs(across) / subsampling / width + 0.25)) if smooth else 1
        fine_width = width * oversampling
        fine_height = height * oversampling
        pixel = across / fine_width / subsampling
        right = self.view.step(pixel)
        down = self.view.step(pixel * 1j)
        middle = (self.view.origin + self.view.step(centre)) / subsampling - (0.5 + 0.5j)  # OpenCV counts pixel centres
        corner = middle - right * (fine_width - 1) / 2 - down * (fine_height - 1) / 2
        patch = cv2.warpAffine(
            self._planes[plane],
            np.array([[right.real, down.real, corner.real], [right.imag, down.imag, corner.imag]]),
            (fine_width, fine_height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return patch if oversampling == 1 else cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA)


def read_pictures(path: Path | MediaFile, span: Span = WHOLE, threads: int = 1) -> Iterator[Picture | None]:
    """What is on screen in the middle of each 25th of a second; None before a picture track that starts late."""
    file = path if isinstance(path, MediaFile) else MediaFile(path)
    with file.open() as container:
        if (stream := track(container, "video")) is None:
            return
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
    reformatter = VideoReformatter()
    views: dict[tuple[int, int], View] = {}

    def picture_of(frame: av.VideoFrame) -> Picture:
        if (size := (frame.width, frame.height)) not in views:
            views[size] = View.of(frame, pixel_aspect)
        return Picture(frame, views[size], reformatter)

    def pictures_before(time: float) -> int:
        time = time if span.end is None else min(time, span.end)
        return int(np.floor((time - span.start) / span.speed * FRAME_RATE + 0.501))

    showing = None
    sent = 0
    for timed in timed_frames(file, "video", span, threads):
        if (due := pictures_before(timed.start) - sent) > 0:
            yield from repeat(picture_of(showing.frame) if showing else None, due)
            sent += due
        if span.end is not None and timed.start >= span.end:
            return
        showing = timed
    if showing:
        yield from repeat(picture_of(showing.frame), pictures_before(showing.end) - sent)
