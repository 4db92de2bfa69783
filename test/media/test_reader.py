"""Whatever FFmpeg plays is read whole and in order. The lengths here are those that the ffmpeg program gives."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from espnet_avsr.corpus.clip_names import clip_file
from espnet_avsr.corpus.store import store_clips
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import content_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.container import probe
from espnet_avsr.media.excerpt import write_excerpt
from espnet_avsr.media.file import MediaFile
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.revision import reader_version
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.soundtrack import open_soundtracks
from espnet_avsr.media.source import WHOLE, FaceBox, Source, Span


def tone(hertz, seconds=1.0, rate=16_000):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)).astype(np.float32)


def pitch(sound):
    return np.abs(np.fft.rfft(sound)).argmax() * 16_000 / len(sound)


def greys(file, span=WHOLE):
    return [picture and round(picture.thumbnail().mean()) for picture in read_pictures(file, span)]


def write(path, hertz=300, first_grey=20, audio="aac", video="libx264", rate=48_000, start=0, options=None):
    """Two seconds of a tone. Frame n has the grey level `first_grey + 2 n`, and only the first is a key frame."""
    with av.open(str(path), "w", options=options) as out:
        sound = out.add_stream(audio, rate, layout="mono")
        packets = []
        if video:
            settings = {"bf": "2", "g": "250", "sc_threshold": "0" if video == "libx264" else "1000000", "qmax": "4"}
            picture = out.add_stream(video, 25, settings, width=32, height=32)
            for number in range(50):
                planes = np.full((48, 32), first_grey + 2 * number, np.uint8)
                frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
                frame.pts = 25 * start + number
                packets += picture.encode(frame)
            packets += picture.encode()
        frame = av.AudioFrame.from_ndarray(tone(hertz, 2, rate)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, rate * start
        packets += [*sound.encode(frame), *sound.encode()]
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def join(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@pytest.mark.parametrize(
    ("name", "seconds", "is_damaged"),
    [
        ("chained.opus", 6.0, False),
        ("clock_restarts.ts", 6.04, False),
        ("joined.mp3", 6.06, True),
        ("stopped.ts", 2.88, True),
        ("variable_rate.mp3", 260.1, False),
    ],
)
def test_all_the_sound_is_read_and_damage_is_noted(name, seconds, is_damaged, data):
    file = MediaFile(data / "faults" / name)
    assert len(read_sound(file)) / 16_000 == pytest.approx(seconds, abs=0.05)
    assert probe(file).seconds == pytest.approx(seconds, abs=0.15)
    assert ["damaged sound" in note for note in file.notes] == [True] * is_damaged


@pytest.mark.parametrize(("video", "audio"), [("libx264", "pcm_s16le"), ("mpeg4", "mp2")])
def test_an_avi_with_b_frames_gives_each_frame_once_and_on_time(video, audio, tmp_path):
    file = write(tmp_path / "a.avi", video=video, audio=audio)
    assert greys(file)[:50] == pytest.approx(range(20, 120, 2), abs=1)


@pytest.mark.parametrize(
    ("suffix", "audio", "video", "rates", "starts"),
    [
        ("ts", "aac", "libx264", (48_000,) * 3, (0, 0, 0)),
        ("ts", "aac", "libx264", (48_000, 32_000, 48_000), (500, 0, 9000)),
        ("mpg", "mp2", "mpeg2video", (48_000,) * 3, (0, 0, 0)),
        ("opus", "libopus", None, (48_000,) * 3, (0, 0, 0)),
        ("mp3", "libmp3lame", None, (48_000, 22_050, 44_100), (0, 0, 0)),
        ("aac", "aac", None, (48_000, 22_050, 44_100), (0, 0, 0)),
    ],
)
def test_joined_recordings_follow_each_other(suffix, audio, video, rates, starts, tmp_path):
    parts = [
        write(tmp_path / f"{n}.{suffix}", 300 * (n + 1), 20 + 50 * n, audio, video, rates[n], starts[n])
        for n in range(3)
    ]
    file = join(tmp_path / f"joined.{suffix}", *parts)
    sound = read_sound(str(file))
    assert len(sound) / 16_000 == pytest.approx(6.1, abs=0.2) == probe(file).seconds
    for number in range(3):
        span = Span(2 * number + 0.6, 2 * number + 1.6)
        assert pitch(sound[round(span.start * 16_000) : round(span.end * 16_000)]) == 300 * (number + 1)
        assert pitch(read_sound(str(file), span)) == pytest.approx(300 * (number + 1), abs=1)
        if video:
            assert greys(file, span)[0] == pytest.approx(20 + 50 * number + 30, abs=6)


@pytest.mark.parametrize("stream_id", [0xE0, 0xC0])  # of the picture and of the sound
def test_one_wild_timestamp_does_not_stretch_a_broadcast(stream_id, tmp_path):
    content = bytearray(write(tmp_path / "a.ts").read_bytes())
    headers = [match.start() for match in re.finditer(re.escape(bytes([0, 0, 1, stream_id])), content)]
    with_both_times = [start for start in headers if stream_id == 0xC0 or content[start + 7] & 0x40]
    content[with_both_times[len(with_both_times) // 2] + 10] ^= 0x40  # a bit of the presentation time: 50 minutes
    (file := tmp_path / "a.ts").write_bytes(content)
    lengths = [probe(file).seconds, len(read_sound(str(file))) / 16_000, len(greys(file)) / 25]
    assert lengths == pytest.approx([2, 2, 2], abs=0.15)


@pytest.fixture(scope="module")
def seekable(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("seek")
    parts = [write(folder / f"{n}.ts", first_grey=20 + 20 * n) for n in range(4)]
    files = [join(folder / "joined.ts", *parts), write(folder / "a.ts"), write(folder / "a.mkv")]
    return [(file, greys(file)) for file in files]


@settings(max_examples=40)
@given(st.integers(0, 2), st.floats(0, 0.9), st.integers(1, 5))
def test_a_span_has_the_frames_of_the_whole_file(seekable, which, place, frames):
    file, whole = seekable[which]
    first = int(place * len(whole))
    assert greys(file, Span(first / 25, (first + frames) / 25)) == whole[first : first + frames]


def test_spans_after_a_rare_key_frame_are_whole(data):
    for start in (3, 6, 9):
        pictures = list(read_pictures(data / "faults/rare_key_frames.ts", Span(start, start + 2.9)))
        assert (len(pictures), all(pictures)) == (73, True)


def test_surround_sound_gives_its_centre(data):
    with av.open(str(data / "faults/surround.ac3")) as container:
        resampler = av.AudioResampler("fltp", rate=16_000)
        centre = np.hstack([out.to_ndarray()[2] for f in container.decode(audio=0) for out in resampler.resample(f)])
    assert np.corrcoef(read_sound(str(data / "faults/surround.ac3"))[: len(centre)], centre)[0, 1] > 0.99


def test_only_channels_with_their_own_speech_are_split(data, tmp_path):
    def soundtracks(left, right):
        soundfile.write(tmp_path / "a.wav", np.stack([left, right], axis=1), 16_000)
        with open_soundtracks(MediaFile(tmp_path / "a.wav"), split_channels=True) as tracks:
            return [track.samples(0, 1000) for track in tracks]

    one, other = soundfile.read(data / "faults/two_channels.wav")[0].T
    assert np.array(soundtracks(one, other)) == pytest.approx(np.array([one, other]), abs=1e-4)
    assert len(soundtracks(one, 0.3 * np.roll(one, 100))) == 1  # a second microphone, two metres away
    assert len(soundtracks(one, 0 * one)) == 1
    (speech,) = soundtracks(np.random.default_rng(0).normal(0, 0.2, len(one)), one)
    assert speech == pytest.approx(one, abs=1e-4)


@pytest.mark.parametrize(("name", "audio"), [("a.flac", "flac"), ("a.m4a", "aac")])
@pytest.mark.parametrize("kept", [0.5, 0.9])
def test_a_lost_end_is_an_error_where_the_file_proves_it(name, audio, kept, tmp_path):
    options = {"movflags": "faststart"} if audio == "aac" else None
    content = write(tmp_path / name, audio=audio, video=None, options=options).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(UserError, match=rf"{name} is cut off"):
        read_sound(str(tmp_path / name))


@pytest.mark.parametrize(("name", "audio"), [("a.mka", "flac"), ("a.wav", "pcm_s16le"), ("a.mp3", "libmp3lame")])
def test_a_header_that_promises_more_is_noted(name, audio, tmp_path):
    content = write(tmp_path / name, audio=audio, video=None).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 3])
    read_sound(file := MediaFile(tmp_path / name))
    assert "earlier than its header says" in file.notes[-1]


@pytest.mark.parametrize("has_known_start", [True, False])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("upload.mp4", "ffconcat version 1.0\nfile private.ts\n"),
        ("upload.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{folder}/private.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_cannot_open_another_file(name, text, has_known_start, tmp_path, monkeypatch):
    write(tmp_path / "private.ts")
    (tmp_path / name).write_text(text.format(folder=tmp_path))
    with av.open(str(tmp_path / name)) as container:  # FFmpeg itself follows it
        assert next(container.decode(audio=0))
    if not has_known_start:  # the guard must not depend on the check that words the message
        monkeypatch.setattr("espnet_avsr.media.file._PLAYLIST_STARTS", ())
    with pytest.raises(UserError, match=f"{name} {'is a playlist' if has_known_start else 'cannot be decoded'}"):
        read_sound(str(tmp_path / name))


@pytest.mark.parametrize("subtype", ["ULAW", "ALAW", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("knows_length", [True, False])
def test_a_command_may_write_any_kind_of_wav(subtype, knows_length, tmp_path):
    soundfile.write(file := tmp_path / "a.wav", tone(440), 16_000, subtype)
    if not knows_length:  # as when a program writes to a pipe
        content = bytearray(file.read_bytes())
        size = content.index(b"data") + 4
        content[4:8] = content[size : size + 4] = b"\xff" * 4
        file.write_bytes(content)
    assert read_sound(f"cat {file} |", Span(0.25, 0.75)) == pytest.approx(tone(440)[4000:12_000], abs=0.02)
    utterance = Utterance("u", "s", "a", Source(f"cat {file} |", None))
    assert store_clips([utterance], tmp_path, 96, "en", 1)[1:] == ({}, {})


def test_a_command_that_fails_gives_its_own_message(tmp_path):
    with pytest.raises(UserError, match=r"gives no sound: cat: .*missing\.wav"):
        read_sound(f"cat {tmp_path}/missing.wav |")


@pytest.mark.parametrize(
    ("name", "span", "versions"),
    [
        ("awkward/reference.mp4", Span(1.5, 2.5), (1, 1)),
        ("awkward/audio_track_starts_later.mkv", WHOLE, (1, 1)),
        ("grid/s1/bbaf2n.mpg", WHOLE, (1, 1)),
        ("faults/rare_key_frames.ts", Span(0, 2.9), (1, 1)),
        ("faults/rare_key_frames.ts", Span(6, 8.9), (1, 2)),
        ("faults/b_frames.avi", WHOLE, (1, 2)),
        ("faults/clock_restarts.ts", WHOLE, (2, 2)),
    ],
)
def test_only_what_was_read_wrongly_gets_a_new_name(name, span, versions, data):
    assert tuple(reader_version(str(data / name), kind, span) for kind in ("audio", "video")) == versions


def test_a_clip_that_was_stored_wrongly_is_made_again(data, tmp_path):
    file = data / "faults/chained.opus"
    old = clip_file(tmp_path, "s", "u", (1, content_digest(file), (0.0, None, 1.0)), ".flac")
    old.parent.mkdir()
    soundfile.write(old, tone(440, 3), 16_000)
    (stored,), _, _ = store_clips([Utterance("u", "s", "a", Source(str(file), None))], tmp_path, 96, "en", 1)
    assert stored.seconds == pytest.approx(6, abs=0.05)


def test_notes_reach_roi_excerpts_and_stage_3_even_from_its_cache(data, cli, tmp_path):
    content = bytearray((data / "faults/rare_key_frames.ts").read_bytes()[: 188 * 700])
    content[188 * 400 : 188 * 410] = b""
    (video := tmp_path / "lossy.ts").write_bytes(content)
    assert "lossy.ts: skipped" in cli("roi", video, "--out", tmp_path / "roi", "--nj", 1).err
    sound = shutil.copy(data / "faults/joined.mp3", tmp_path)
    assert write_excerpt(Source(sound, None, Span(2, 4)), tmp_path, "a") == [
        "skipped 0.03 s of damaged sound at 0:03.0"
    ]
    assert write_excerpt(Source(sound, None, Span(3.5, 5)), tmp_path, "b") == []
    for _ in range(2):
        notes = store_clips([Utterance("u", "s", "a", Source(sound, None))], tmp_path / "clips", 96, "en", 1)[2]
        assert notes == {"u": "skipped 0.03 s of damaged sound at 0:03.0"}


def test_corpus_check_reports_a_damaged_clip(data, cli, tmp_path):
    (tmp_path / "a").mkdir()
    shutil.copy(data / "faults/joined.mp3", tmp_path / "a/1.mp3")
    (tmp_path / "a/1.txt").write_text("бір екі")
    printed = cli("corpus", "check", tmp_path, "--nj", 1, status=1)
    assert "1.mp3 is damaged (skipped 0.03 s of damaged sound at 0:03.0)" in printed.out + printed.err


def test_an_excerpt_of_one_face_hides_the_rest(tmp_path):
    file = str(write(tmp_path / "a.mkv", first_grey=100))
    write_excerpt(Source(file, file), tmp_path, "left", [FaceBox(0, 2, 0, 0, 0.5, 1)])
    thumbnail = next(read_pictures(tmp_path / "left.mp4")).thumbnail()
    assert (thumbnail[:, :14].mean(), thumbnail[:, 18:].mean()) == pytest.approx((100, 16), abs=2)


def test_a_process_that_is_killed_leaves_no_sound_on_disk(data, tmp_path):
    program = (
        "import sys; from espnet_avsr.search.interface import ModelInfo\n"
        "from espnet_avsr.transcribe.recording import open_recording\n"
        "with open_recording(sys.argv[1], ModelInfo()) as recording: print(len(list(recording.excerpts()))); input()"
    )
    command = [sys.executable, "-u", "-c", program, data / "awkward/reference.mp4"]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = stack.enter_context(subprocess.Popen(command, env={"TMPDIR": str(tmp_path)}, **pipes))
        stack.callback(process.kill)
        assert process.stdout.readline() == b"1\n"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_that_is_stopped_leaves_no_half_written_video(stop, tmp_path):
    program = (
        "import sys, os, pathlib, av, numpy; from espnet_avsr.cli import main, roi\n"
        "from espnet_avsr.media.encode import write_video\n"
        "def frames():\n"
        "    yield from (av.VideoFrame(64, 64, 'yuv420p') for _ in range(99))\n"
        "    os.kill(os.getpid(), int(sys.argv[2]))\n"
        "roi.main = lambda args: write_video(args.out / 'a.mp4', frames(), numpy.ones(99_000))\n"
        "main.main(['roi', 'a.mp4', '--out', sys.argv[1]])"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path, str(int(stop))], check=False)
    assert done.returncode == (143 if stop == signal.SIGTERM else -9)
    assert list(tmp_path.iterdir()) == []
