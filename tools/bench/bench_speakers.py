"""Who speaks: the face for each turn, recognition beside a listener, and the speaker of each word from voices alone.

The settings were chosen on speaker 1's dev clips, `grid_other`, speaker 4's first 12 clips, and the 1st, 3rd, 5th and
7th LibriSpeech speakers. None of those is used here.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
from bench_setup import Row, command, data_folder
from scipy.optimize import linear_sum_assignment

from espnet_avsr import Recognizer, Transcript
from espnet_avsr.augment.noise import add_noise, mixture
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.score.metrics import Counts, align, percent
from espnet_avsr.transcribe.speakers import Turn, find_turns

TURNS_EACH = 17
TURN_SECONDS = 3
TURN_FRAMES = TURN_SECONDS * FRAME_RATE
TURN_SAMPLES = TURN_SECONDS * SAMPLE_RATE
RESTING_FRAMES = 4  # with which a GRID clip ends
BABBLE_VOICES = 8


def measure(scratch: Path) -> Iterator[Row]:
    yield from side_by_side(scratch)
    yield from narration(scratch)
    yield from conversations()


def side_by_side(scratch: Path) -> Iterator[Row]:
    """Speaker 1 is on the left and has the even turns. The listener rests, or says another sentence with no sound."""
    test = _grid_test_set(scratch)
    left = test[:TURNS_EACH]
    right = sorted((data_folder() / "grid_s4").iterdir())[-TURNS_EACH:]
    clips = [clip for pair in zip((Path(u.source.picture or "") for u in left), right, strict=True) for clip in pair]
    sound = np.concatenate([_turn_sound(clip) for clip in clips])
    rng = np.random.default_rng(0)
    other_speech = np.concatenate([read_sound(u.source.sound or "")[10_000:36_000] for u in test[TURNS_EACH:]])
    noisy = add_noise(sound, mixture([other_speech] * BABBLE_VOICES, len(sound), rng), 0)
    noisy /= np.abs(noisy).max()

    recognizer = Recognizer.load(data_folder() / "models/grid_0.2.zip")
    noisy_turns = noisy.reshape(-1, TURN_SAMPLES)
    alone = [recognizer.transcribe(noisy_turns[n], video=_frames(clips[n])).text for n in range(0, len(clips), 2)]
    alone_wer = _wer(left, alone)
    video = scratch / "two.mp4"
    for listener, mouths, target in (("rests", False, 0.98), ("mouths other words", True, 0.9)):
        write_video(video, _two_faces(clips, mouths), sound)
        by_lips = _right_faces(find_turns(video, 1), len(clips))
        by_voice_too = _right_faces(find_turns(video, "auto"), len(clips))
        work = f"Of {len(clips)} turns, those with the right face; the listener {listener}"
        measured = f"{by_lips}; {by_voice_too} when the voices are told apart"
        yield Row(work, measured, f"{target:.0%}", by_lips / len(clips) >= target)
        write_video(video, _two_faces(clips, mouths), noisy)
        wer = _wer(left, _texts_of_turns(recognizer.transcribe(video), len(clips))[::2])
        work = "… speaker 1's WER in 0 dB babble, against his clips alone"
        yield Row(work, f"{wer:.1f}% against {alone_wer:.1f}%", "within 2 points", wer - alone_wer <= 2)


def narration(scratch: Path) -> Iterator[Row]:
    """Four narrators, one after another, over a face that says something else."""
    speakers = sorted((data_folder() / "librispeech").iterdir())[1::2]
    sound = np.concatenate([np.resize(read_sound(str(min(s.rglob("*.flac")))), 3 * TURN_SAMPLES) for s in speakers])
    faces = {
        "1": [Path(utterance.source.picture or "") for utterance in _grid_test_set(scratch)],
        "4": sorted((data_folder() / "grid_s4").iterdir()),
    }
    for name, clips in faces.items():
        frames = (frame for clip in clips[-len(sound) // TURN_SAMPLES :] for frame in _frames(clip))
        write_video(video := scratch / "narrated.mp4", map(_video_frame, frames), sound)
        seen = sum(box.end - box.start for turn in find_turns(video, 1) for box in turn.faces)
        seconds = len(sound) / SAMPLE_RATE
        yield Row(
            f"{seconds:.0f} s of narration over speaker {name}: the time with no lips", f"{1 - seen / seconds:.0%}"
        )


def conversations() -> Iterator[Row]:
    recognizer = Recognizer.load("facebook/wav2vec2-base-960h")
    speakers = sorted((data_folder() / "librispeech").iterdir())[1::2]
    rng = np.random.default_rng(0)
    for chosen in (speakers[:2], speakers[1:], speakers):
        sound, ends, truth = conversation(chosen, 5 * len(chosen), rng)
        transcript = recognizer.transcribe(sound, speakers="auto")
        words = [(word, segment.speaker) for segment in transcript.segments for word in segment.words]
        true_speakers = truth[np.searchsorted(ends[:-1], [(word.start + word.end) / 2 for word, _ in words])]
        labels = [str(label) for _, label in words]
        share = matched_share(true_speakers, labels)
        work = f"{len(words)} words with the right speaker, of {len(chosen)} voices"
        yield Row(work, f"{share:.1%}; {len(set(labels))} speakers were found", "90%", share >= 0.9)


def conversation(speakers: Sequence[Path], turns: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The sound, and each turn's end and speaker. A turn lasts 1.5 to 7 s, and may be cut off by the next one."""
    files = [sorted(speaker.rglob("*.flac")) for speaker in speakers]
    sounds = []
    order = [0]
    for turn in range(turns):
        own = files[order[-1]]
        sounds.append(read_sound(str(own[turn % len(own)]))[: int(rng.uniform(1.5, 7) * SAMPLE_RATE)])
        order.append((order[-1] + int(rng.integers(1, len(speakers)))) % len(speakers))
    return np.concatenate(sounds), np.cumsum([len(sound) for sound in sounds]) / SAMPLE_RATE, np.array(order[:-1])


def matched_share(true_speakers: np.ndarray, labels: Sequence[str]) -> float:
    """The share that is right when each label stands for one speaker, in the best way."""
    counts = np.zeros((true_speakers.max() + 1, len(set(labels))))
    np.add.at(counts, (true_speakers, np.unique(labels, return_inverse=True)[1]), 1)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels)


def _grid_test_set(scratch: Path) -> list[Utterance]:
    work = Path(os.environ.get("AVSR_GRID_WORK", scratch / "grid")).resolve()
    if not (work / "data/test").exists():
        layout = ["--corpus_layout", "grid", "--lang", "en", "--split", "utterance"]
        command("run", "--corpus", data_folder() / "grid", *layout, "--workdir", work, "--stop_stage", 1)
    return read_data_dir(work / "data/test", work)


def _turn_sound(clip: Path) -> np.ndarray:
    sound = read_sound(str(clip))[:TURN_SAMPLES]
    return np.pad(sound, (0, TURN_SAMPLES - len(sound))) / np.abs(sound).max() / 2


def _frames(clip: Path) -> np.ndarray:
    with av.open(str(clip)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    return np.array(frames)[np.minimum(np.arange(TURN_FRAMES), len(frames) - 1)]


def _two_faces(clips: Sequence[Path], listener_mouths: bool) -> Iterator[av.VideoFrame]:
    for turn, clip in enumerate(clips):
        speaker = _frames(clip)
        if listener_mouths:
            listener = _frames(clips[turn - 11])
        else:
            resting = _frames(clips[turn - 1])[-RESTING_FRAMES:]
            listener = np.resize(np.concatenate([resting[::-1], resting]), speaker.shape)
        for frame in np.concatenate((listener, speaker) if turn % 2 else (speaker, listener), axis=2):
            yield _video_frame(frame)


def _video_frame(image: np.ndarray) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420).astype(np.uint8), "yuv420p")


def _right_faces(found: Sequence[Turn], turns: int) -> int:
    """A turn is right if the speaker's face is chosen for three quarters of its middle second, or more."""
    sides = np.full(turns * TURN_FRAMES, -1)
    for box in (box for turn in found for box in turn.faces):
        sides[round(box.start * FRAME_RATE) : round(box.end * FRAME_RATE)] = box.left + box.right > 1
    middles = sides.reshape(turns, TURN_FRAMES)[:, FRAME_RATE : 2 * FRAME_RATE]
    return int(((middles == np.arange(turns)[:, None] % 2).mean(axis=1) >= 0.75).sum())


def _texts_of_turns(transcript: Transcript, turns: int) -> list[str]:
    """A segment belongs to the turn that holds its middle."""
    texts: list[list[str]] = [[] for _ in range(turns)]
    for segment in transcript.segments:
        texts[min(int((segment.start + segment.end) / 2 / TURN_SECONDS), turns - 1)].append(segment.text)
    return [" ".join(own) for own in texts]


def _wer(utterances: Sequence[Utterance], texts: Sequence[str]) -> float:
    pairs = zip(utterances, texts, strict=True)
    counts = Counts.total(align(utterance.text.split(), text.split()).counts for utterance, text in pairs)
    return percent(counts.errors, counts.reference)
