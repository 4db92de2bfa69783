import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from tiny import frames_of, write_video

from espnet_avsr.face.extract import extract_lips
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.crop_file import Pixels, load_crops
from espnet_avsr.media.source import WHOLE, Span

# Mean difference of pixels. Coding noise gives under 3; the crop of another moment's mouth or a shift gives more.
SAME = 3.5


@pytest.fixture(scope="module")
def crop(tmp_path_factory):
    def run(video, span=WHOLE):
        out = tmp_path_factory.mktemp("crops") / "lips.mp4"
        face = extract_lips(video, out, 96, span)
        crops, stored = load_crops(out, Pixels(96))
        assert stored.tolist() == face.tolist()
        return crops.astype(int), face

    return run


@pytest.fixture(scope="module")
def reference(data, crop):
    return crop(data / "awkward" / "reference.mp4")[0]


@pytest.fixture(scope="module")
def frames(data):
    return frames_of(data / "awkward" / "reference.mp4")


def distance(a, b):
    return np.abs(a - b).mean()


def test_the_crop_is_on_the_mouth(reference, frames):
    """On the whole of frame 0, dlib puts the mouth at (157, 215) and the eyes 47 pixels apart."""
    expected = cv2.resize(frames[0][215 - 33 : 215 + 33, 157 - 33 : 157 + 33], (96, 96))
    assert reference.shape == (75, 96, 96, 3)
    assert distance(reference[0], expected) < 5
    assert distance(reference[4:], reference[:-4]) > SAME < distance(reference[:, 4:], reference[:, :-4])


@pytest.mark.parametrize(
    "name",
    [
        "fps_29_97",
        "variable_rate",
        "phone_rotated",
        "wide_pixels",
        "large_face_1080p",
        "small_face_720p",
        "tilted",
        "two_faces",
    ],
)
def test_awkward_files_give_the_same_crops(name, data, crop, reference):
    crops, face = crop(data / "awkward" / f"{name}.mp4")
    assert face.tolist() == [True] * 75
    assert distance(crops, reference) < SAME


def test_frames_with_no_face_are_masked_and_black(data, crop, reference):
    crops, face = crop(data / "awkward" / "face_gap.mp4")
    assert np.flatnonzero(~face).tolist() == list(range(30, 45))
    assert crops[~face].max() <= 2
    assert distance(crops[face], reference[face]) < SAME


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_any_rotation_and_mirroring_is_applied(degrees, mirrored, frames, crop, reference, tmp_path):
    stored = [np.rot90(frame[:, ::-1] if mirrored else frame, -degrees // 90) for frame in frames[:20]]
    video = write_video(tmp_path / "a.mp4", stored, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    assert distance(crop(video)[0], reference[:20]) < SAME


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.mkv", "ffv1", "yuv420p10le"),
        ("a.mov", "png", "rgb24"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv444p"),
    ],
)
def test_other_containers_and_pixel_formats(name, codec, pix_fmt, frames, crop, reference, tmp_path):
    def fine(stream):
        stream.codec_context.qmax = 3

    colour = {"dst_color_range": ColorRange.JPEG} if "j" in pix_fmt else {}
    video = write_video(tmp_path / name, frames[:20], codec=codec, pix_fmt=pix_fmt, prepare=fine, **colour)
    assert distance(crop(video)[0], reference[:20]) < SAME


def test_colours_survive_another_colour_space_and_range(frames, crop, reference, tmp_path):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, ColorRange.JPEG

    colour = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.JPEG}
    crops, _ = crop(write_video(tmp_path / "a.mp4", frames[:20], prepare=tag, **colour))
    assert crops.mean((0, 1, 2)) == pytest.approx(reference[:20].mean((0, 1, 2)), abs=2.5)


def test_the_frame_rate_is_resampled(frames, crop, reference, tmp_path):
    fast = write_video(tmp_path / "a.mp4", [frames[n * 25 // 60] for n in range(180)], rate=60)
    assert distance(crop(fast)[0], reference) < SAME


def test_a_span_and_a_speed_select_their_frames(data, crop, reference):
    video = data / "awkward" / "reference.mp4"
    assert distance(crop(video, Span(1.2, 2.2))[0], reference[30:55]) < SAME
    assert distance(crop(video, Span(speed=1.25))[0], reference[((np.arange(60) + 0.5) * 1.25).astype(int)]) < SAME


def test_a_moving_face_is_followed(frames, crop, reference, tmp_path):
    moving = [np.pad(frame, ((0, 0), (2 * n, 150 - 2 * n), (0, 0)), "edge") for n, frame in enumerate(frames)]
    crops, face = crop(write_video(tmp_path / "a.mp4", moving))
    assert face.all()
    assert distance(crops[6:-6], reference[6:-6]) < SAME


def test_a_cut_to_another_speaker_is_not_smoothed_over(data, frames, crop, reference, tmp_path):
    other = data / "grid_other" / "lbax4n.mpg"
    crops, face = crop(write_video(tmp_path / "a.mp4", frames[:31] + frames_of(other)[31:]))
    assert face.all()
    assert distance(crops[28:31], reference[28:31]) < SAME
    assert distance(crops[31:34], crop(other)[0][31:34]) < SAME + 1


def test_a_face_that_is_covered_or_arrives_late_is_masked(frames, crop, tmp_path):
    covered = [frame.copy() for frame in frames]
    for frame in covered[:20] + covered[40:60]:
        frame[90:270, 80:240] = cv2.resize(frame[:40, :40], (160, 180))
    _, face = crop(write_video(tmp_path / "a.mp4", covered))
    assert not face[:20].any()
    assert not face[40:60].any()
    assert face[20:40].all()
    assert face[60:].all()


def test_a_file_that_stops_short_is_an_error(frames, tmp_path):
    whole = tmp_path / "whole.mp4"
    with (
        av.open(str(whole), "w", options={"movflags": "faststart"}) as out,
        av.open(str(write_video(tmp_path / "a.mp4", frames))) as source,
    ):
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    (tmp_path / "half.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size // 3])
    with pytest.raises(UserError, match=r"half\.mp4"):
        extract_lips(tmp_path / "half.mp4", tmp_path / "out.mp4", 96)
    assert not (tmp_path / "out.mp4").exists()


def test_a_picture_past_the_limit_is_refused(tmp_path):
    video = write_video(tmp_path / "a.mkv", [np.zeros((16, 8200, 3), np.uint8)], codec="ffv1")
    with pytest.raises(UserError, match="more than 8192 pixels"):
        extract_lips(video, tmp_path / "out.mp4", 96)


@pytest.mark.parametrize("speaker", range(6))
def test_the_speaker_is_taken_beside_a_larger_listener_who_nods(speaker, data, crop, tmp_path):
    clips = sorted((data / "grid_other").iterdir())
    silent = frames_of(clips[speaker - 1])[:6]  # before the sentence starts
    listener = [
        np.roll(cv2.resize(frame[20:260, 30:330], (360, 288)), int(6 * np.sin(n / 5)), 0)
        for n, frame in enumerate((silent + silent[::-1]) * 7)
    ]
    both = [np.hstack(pair) for pair in zip(listener, frames_of(clips[speaker]), strict=False)]
    assert distance(crop(write_video(tmp_path / "a.mp4", both))[0], crop(clips[speaker])[0]) < SAME + 1
