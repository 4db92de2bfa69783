"""`transcribe` with the default GRID model: word times, confidence, and long recordings against their clips."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from bench_setup import Row, data_folder, grid_model
from sklearn.metrics import roc_auc_score

from espnet_avsr import Recognizer, Transcript
from espnet_avsr.augment.noise import add_noise, mixture
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.media.encode import write_video
from espnet_avsr.media.picture import read_pictures
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import FRAME_RATE, SAMPLE_RATE
from espnet_avsr.score.metrics import Counts, align, percent

_FRAME = SAMPLE_RATE // FRAME_RATE


def measure(scratch: Path) -> Iterator[Row]:
    work, model = grid_model(scratch)
    test, dev = (read_data_dir(work / "data" / name, work) for name in ("test", "dev"))
    recognizer = Recognizer.load(model)
    yield from word_times(recognizer, test)
    yield from confidence(recognizer, test)
    yield from joined(recognizer, test[:50] + dev[:50], scratch)


def word_times(recognizer: Recognizer, utterances: Sequence[Utterance]) -> Iterator[Row]:
    errors: list[float] = []
    for utterance in utterances:
        video = Path(utterance.source.picture or "")
        rows = map(str.split, (data_folder() / "grid/alignments/s1" / f"{video.stem}.align").read_text().splitlines())
        starts = [int(start) / 25_000 for start, _, word in rows if word not in ("sil", "sp")]
        words = recognizer.transcribe(video).words
        errors += [w.start - s for w, s in zip(words, starts, strict=True)] if len(words) == len(starts) else [9] * 6
    share = float(np.mean(np.abs(errors) <= 0.0801))
    yield Row(f"{len(errors)} word starts within 80 ms of GRID's", f"{share:.1%}", "90%", share >= 0.9)


def confidence(recognizer: Recognizer, utterances: Sequence[Utterance]) -> Iterator[Row]:
    """With the lips there are few wrong words at any SNR, so the sound is also given alone."""
    sounds, rng = [read_sound(u.source.sound or "") for u in utterances], np.random.default_rng(0)
    for snr, seen in ((-5, True), (-10, True), (0, False)):
        right, sure = list[bool](), list[float]()
        for number, (utterance, sound) in enumerate(zip(utterances, sounds, strict=True)):
            voices = [sounds[n] for n in rng.choice(np.delete(np.arange(len(sounds)), number), 8, replace=False)]
            with av.open(utterance.source.picture or "") as file:
                video = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]) if seen else None
            found = recognizer.transcribe(add_noise(sound, mixture(voices, len(sound), rng), snr), video=video)
            right += [
                said == heard for said, heard in align(utterance.text.split(), found.text.split()).pairs() if heard
            ]
            sure += [word.confidence for word in found.words]
        area = roc_auc_score(right, sure)
        work = f"AUC of confidence in {snr} dB babble, {'with' if seen else 'without'} the lips"
        yield Row(work, f"{area:.3f} ({right.count(False)} of {len(right)} words wrong)", "0.85", area >= 0.85)


def joined(recognizer: Recognizer, utterances: Sequence[Utterance], scratch: Path) -> Iterator[Row]:
    """Each clip is followed by 0.4 to 2 s of its last frame, in silence."""
    rng, said = np.random.default_rng(0), " ".join(utterance.text for utterance in utterances)
    sounds, frames = list[np.ndarray](), list[av.VideoFrame | None]()
    for utterance in utterances:
        own = [picture.whole() if picture else None for picture in read_pictures(Path(utterance.source.picture or ""))]
        frames += own + own[-1:] * (pause := int(rng.integers(10, 51)))
        sound = read_sound(utterance.source.sound or "")[: len(own) * _FRAME]
        sounds.append(np.pad(sound, (0, (len(own) + pause) * _FRAME - len(sound))))
    sound = np.concatenate(sounds)
    alone = Counts.total(_counts(u.text, recognizer.transcribe(u.source.picture or "")) for u in utterances)
    rate = percent(alone.errors, alone.reference)
    babble = mixture([np.concatenate([s[10_000:36_000] for s in sounds])] * 8, len(sound), rng)
    tracks = {"": sound, ", in 0 dB babble": add_noise(sound, babble, 0) / 2, ", with no sound": sound[:0]}
    for name, track in tracks.items():
        write_video(scratch / "joined.mp4", frames, track)
        counts = _counts(said, recognizer.transcribe(scratch / "joined.mp4"))
        whole = percent(counts.errors, counts.reference)
        if name:
            yield Row(f"… the same video{name}", f"{whole:.2f}% ({counts.insertions} words inserted)")
        else:
            work = f"WER of {len(utterances)} clips as one video, against one by one"
            yield Row(work, f"{whole:.2f}% against {rate:.2f}%", "within 1 point", whole - rate <= 1)


def _counts(said: str, transcript: Transcript) -> Counts:
    return align(said.split(), transcript.text.split()).counts
