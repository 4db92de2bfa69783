"""Videos that are already mouth crops."""

import shutil

import cv2
import numpy as np
import pytest
from tiny import frames_of, write_video

from espnet_avsr.face.mouth_crops import is_mouth_crop
from espnet_avsr.io.tables import read_table


@pytest.fixture(scope="module")
def frames(data):
    return frames_of(data / "awkward/reference.mp4")[:25]


def square(frames, top, left, side, size):
    return [cv2.resize(frame[top : top + side, left : left + side], (size, size)) for frame in frames]


def test_a_small_square_is_a_mouth_unless_it_is_blank_or_shows_a_face(frames, data, tmp_path):
    videos = {
        "mouth": square(frames, 170, 115, 90, 96),
        "face": square(frames, 70, 60, 200, 112),
        "blank": [np.full((96, 96, 3), 90, np.uint8)] * 5,
        "large": square(frames, 170, 115, 90, 224),
    }
    found = {name: is_mouth_crop(write_video(tmp_path / f"{name}.mp4", images)) for name, images in videos.items()}
    assert found == {"mouth": True, "face": False, "blank": False, "large": False}
    assert not is_mouth_crop(data / "awkward/no_face.mp4")


def test_the_recipe_stores_mouth_crops_as_they_are(frames, data, cli, tmp_path):
    corpus = tmp_path / "corpus"
    for subset in ("train", "dev", "test"):
        (corpus / subset).mkdir(parents=True)
        (corpus / subset / "1.txt").write_text("бір", "utf-8")
    mouths = square(frames, 170, 115, 90, 96)
    write_video(corpus / "train/1.mp4", mouths)
    write_video(corpus / "dev/1.mp4", square(frames, 170, 115, 90, 88))
    cli("roi", data / "awkward/face_gap.mp4", "--out", tmp_path / "roi", "--roi_size", 160, "--nj", 1)
    shutil.copy(next(tmp_path.glob("roi/**/*.mp4")), corpus / "test/1.mp4")
    cli("run", "--corpus", corpus, "--workdir", tmp_path, "--stop-stage", 3, "--roi_size", 96, "--nj", 1)
    stored = {
        name: frames_of(*read_table(tmp_path / f"dump/raw/org/{name}/video.scp").values())
        for name in ("train", "dev", "test")
    }
    assert np.abs(np.array(stored["train"], int) - mouths).mean() < 3
    assert np.abs(np.array(stored["dev"], int) - mouths).mean() < 4
    assert [number for number, frame in enumerate(stored["test"]) if frame.max() < 5] == list(range(30, 45))
    assert "no_face" not in cli("corpus", "check", corpus, "--nj", 1, status=1).out


def test_roi_replaces_its_own_crops_and_no_other_video(data, cli, tmp_path):
    words = ["roi", data / "awkward/five_frames.mp4", "--out", tmp_path, "--nj", 1]
    cli(*words)
    cli(*words, "--roi_size", 64)
    assert frames_of(tmp_path / "five_frames.mp4")[0].shape == (64, 64, 3)
    shutil.copyfile(theirs := data / "awkward/reference.mp4", tmp_path / "five_frames.mp4")
    assert "so it is kept" in cli.refused(*words)
    assert (tmp_path / "five_frames.mp4").read_bytes() == theirs.read_bytes()
