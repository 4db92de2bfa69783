"""Videos that show only a mouth already, as those of MuAViC, AV-HuBERT, auto_avsr and our own `roi` command do."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from espnet_avsr.face import landmarks
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.file import MediaFile, track
from espnet_avsr.media.picture import Picture, read_pictures

MAX_CROP_SIDE = 128  # pixels; the field's crops have 88 to 128
_FRAMES_SEARCHED = 50
_FRAMES_BETWEEN_SEARCHES = 12
_MIN_GREY_DEVIATION = 3.0  # a picture with less is blank


def is_mouth_crop(video: Path | MediaFile) -> bool:
    """Whether `roi` wrote the video, or it is a small square that is not blank and shows no whole face."""
    file = video if isinstance(video, MediaFile) else MediaFile(video)
    with file.open() as container:
        if (stream := track(container, "video")) is None or stream.codec_context is None:
            return False
        if _has_our_tag(container):
            return True
        side = stream.codec_context.width
        if side != stream.codec_context.height or side > MAX_CROP_SIDE:
            return False
    samples = [each for each in islice(read_pictures(file), 0, _FRAMES_SEARCHED, _FRAMES_BETWEEN_SEARCHES) if each]
    has_face = any(landmarks.detect(picture, side / 2) for picture in samples)
    return not has_face and not all(map(_is_blank, samples))


def is_our_crop_file(path: Path) -> bool:
    try:
        with MediaFile(path).open() as container:
            return _has_our_tag(container)
    except UserError:  # not a video
        return False


def whole_frames(pictures: Iterable[Picture | None], size: int) -> Iterator[av.VideoFrame | None]:
    """Each picture of a mouth-crop video, scaled to `size`. None for a blank one, which stands for a missing face."""
    for picture in pictures:
        if picture is None or _is_blank(picture):
            yield None
        else:
            centre = complex(picture.view.width, picture.view.height) / 2
            yield picture.colour(centre, picture.view.width, size, size)


def _has_our_tag(container: InputContainer) -> bool:
    return '"no_face"' in container.metadata.get("comment", "")


def _is_blank(picture: Picture) -> bool:
    return bool(picture.thumbnail().std() < _MIN_GREY_DEVIATION)
