import av
import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from espnet_avsr.augment.noise import add_noise, mixture
from espnet_avsr.io.errors import UserError
from espnet_avsr.media.container import probe
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import Span


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def lag(sound, reference):
    return correlate(sound, reference).argmax() - len(reference) + 1


@pytest.mark.parametrize(
    ("name", "samples"), [("audio_track_starts_later.mkv", 0), ("audio_200ms_late.mp4", 3200), ("telephone_8k.wav", 0)]
)
def test_sound_is_on_the_files_clock(name, samples, data):
    reference = read_sound(str(data / "awkward" / "reference.mp4"))
    assert lag(read_sound(str(data / "awkward" / name)), reference) == pytest.approx(samples, abs=8)


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44_100, 2), (48_000, 6), (96_000, 1)])
def test_any_rate_and_channel_count_becomes_16_khz_mono(rate, channels, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(tone(rate)[:, None], channels), rate)
    sound = read_sound(str(tmp_path / "a.wav"))
    assert len(sound) == 16_000
    assert np.corrcoef(sound, tone(16_000))[0, 1] > 0.999


def test_a_gap_in_the_timestamps_becomes_silence(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", 16_000, layout="mono")
        for start in (0, 1600, 8000):
            frame = av.AudioFrame.from_ndarray(np.full((1, 1600), 9000, np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, start
            container.mux(stream.encode(frame))
    assert (read_sound(str(tmp_path / "a.mkv")) > 0).tolist() == [True] * 3200 + [False] * 4800 + [True] * 1600


def test_a_span_is_cut_and_speed_raises_the_pitch(data, tmp_path):
    video = str(data / "awkward" / "reference.mp4")
    assert np.corrcoef(read_sound(video, Span(1.5, 2.0)), read_sound(video)[24_000:32_000])[0, 1] > 0.98
    soundfile.write(tmp_path / "a.wav", tone(16_000), 16_000)
    faster = read_sound(str(tmp_path / "a.wav"), Span(speed=1.25))
    assert np.corrcoef(faster, tone(16_000, 0.8, 550))[0, 1] > 0.999


def test_kaldi_archives_and_commands(tmp_path):
    samples = (tone(16_000) * 30_000).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", samples, 16_000)
    kaldiio.save_ark(str(tmp_path / "a.ark"), {"u": (16_000, samples)}, scp=str(tmp_path / "a.scp"))
    for specifier in ((tmp_path / "a.scp").read_text().split()[1], f"cat {tmp_path}/a.wav |"):
        assert read_sound(specifier, Span(0.25, 0.5)) == pytest.approx(samples[4000:8000] / 32_768, abs=1e-4)


def test_a_file_named_like_a_command_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("touch ran |", tone(16_000), 16_000, format="WAV")
    assert len(read_sound("touch ran |")) == 16_000
    assert not (tmp_path / "ran").exists()


@given(st.floats(-20, 30), st.integers(50, 3000), st.integers(0, 99))
def test_noise_is_added_at_the_snr_asked_for(snr, length, seed):
    rng, speech = np.random.default_rng(seed), tone(16_000, 0.1).astype(np.float32)
    added = add_noise(speech, mixture([rng.normal(size=length)] * 2, len(speech), rng), snr) - speech
    assert 10 * np.log10(np.mean(speech**2) / np.mean(added**2)) == pytest.approx(snr, abs=0.01)


def test_silent_noise_adds_nothing():
    speech = tone(16_000).astype(np.float32)
    assert (add_noise(speech, mixture([np.zeros(99)], len(speech), np.random.default_rng(0)), 0) == speech).all()


def write_tracks(path, hertz, default=None, cover=False):
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("flac", 16_000, layout="mono") for _ in hertz]
        for number, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition.default if number == default else av.stream.Disposition(0)
        if cover:
            art = container.add_stream("mjpeg", 1, width=64, height=64, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic
            container.mux([*art.encode(av.VideoFrame(64, 64, "yuvj420p")), *art.encode()])
        for stream, pitch in zip(streams, hertz, strict=True):
            frame = av.AudioFrame.from_ndarray((tone(16_000, 1, pitch)[None] * 9999).astype(np.int16), "s16", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    return path


def test_of_several_tracks_the_default_is_heard(tmp_path):
    sound = read_sound(str(write_tracks(tmp_path / "a.mkv", [300, 440], default=1)))
    assert np.corrcoef(sound, tone(16_000))[0, 1] > 0.999


def test_cover_art_is_not_a_picture(tmp_path):
    file = write_tracks(tmp_path / "a.flac", [440], cover=True)
    with av.open(str(file)) as container:
        assert container.streams.video
    assert (probe(file).has_picture, list(read_pictures(file))) == (False, [])


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (1, 0, 0), (0,) * 9 + (1,)])
def test_speech_is_heard_whichever_channels_hold_it(gains, tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(16_000)[:, None] * gains, 16_000)
    assert abs(np.corrcoef(read_sound(str(tmp_path / "a.wav")), tone(16_000))[0, 1]) > 0.999


def test_a_recording_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(13 * 3600), 1)
    with pytest.raises(UserError, match="over 12 hours"):
        probe(tmp_path / "a.wav")
