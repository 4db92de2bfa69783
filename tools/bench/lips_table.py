"""The WER of models with lips beside their base, on GRID: in noise, with the wrong face, and on other speakers.

python tools/bench/lips_table.py WORKDIR Base=exp/asr_base Adapter=exp/asr_lips [--set dev] [--only clean ...]

WORKDIR is a work folder of egs2/grid/avsr1. A WER is followed by "=" if every transcript equals the first model's.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import batched, cycle
from pathlib import Path

import jiwer
import numpy as np
from bench_setup import data_folder

from espnet_avsr.augment.conditions import Condition
from espnet_avsr.augment.corruption import NoisePool
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.published.grid import sentence_of
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.face.extract import extract
from espnet_avsr.io.table_formats import Table
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.clip import Clip, load
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.media.source import FRAME_RATE, ROI_SIZE, SAMPLE_RATE, Source
from espnet_avsr.search.interface import Search
from espnet_avsr.store.decoding import SearchRequest
from espnet_avsr.store.loader import load_model
from espnet_avsr.text.normalize import normalize

LATE_FRAMES = round(0.4 * FRAME_RATE)

type Examples = list[tuple[Clip, str]]  # each a clip and its transcript


class TestSets:
    """Tuning on dev sees the first half of the LibriSpeech speakers, and test the second half."""

    def __init__(self, work: Path, name: str, pixels: Pixels | None) -> None:
        self._work = work
        self._pixels = pixels
        self._utterances = read_data_dir(work / "dump/raw" / name, work)
        self._clean = self._load(self._utterances)
        speakers = sorted((data_folder() / "librispeech").iterdir())
        half = len(speakers) // 2
        self._librispeech = read_librispeech(speakers[:half] if name == "dev" else speakers[half:])
        # The same voices as in the recipe's own test sets, such as test_babble_0dB.
        self._held_out = [
            u for each in dict.fromkeys(["dev", name]) for u in read_data_dir(work / "dump/raw" / each, work)
        ]

    def by_name(self) -> dict[str, Callable[[], Examples]]:
        sets: dict[str, Callable[[], Examples]] = {"clean": lambda: self._clean}
        for prefix, voices in (("", self._held_out), ("new_voices_", self._librispeech)):
            for kind, snr in (("babble", 10), ("babble", 0), ("babble", -5), ("babble", -10), ("overlap", 0)):
                sets[f"{prefix}{kind}_{snr}dB"] = partial(self._noisy, voices, Condition(kind, snr))
        return sets | {
            "no_face": lambda: changed(self._clean, without_face),
            "no_face_babble_0dB": lambda: changed(sets["babble_0dB"](), without_face),
            "no_sound": lambda: changed(self._clean, lambda clip: replace(clip, sound=Clip().sound)),
            "wrong_lips": lambda: with_the_next_lips(self._clean),
            "wrong_lips_babble_0dB": lambda: with_the_next_lips(sets["babble_0dB"]()),
            "wrong_lips_babble_-5dB": lambda: with_the_next_lips(sets["babble_-5dB"]()),
            "late_lips": lambda: changed(self._clean, with_late_lips),
            "still_face": lambda: changed(self._clean, with_still_face),
            "grid_s4": self._other_speaker,
            "librispeech": self._librispeech_beside_a_face,
        }

    def _load(self, utterances: Sequence[Utterance]) -> Examples:
        return [(load(utterance.source, True, self._pixels), utterance.text) for utterance in utterances]

    def _noisy(self, voices: Sequence[Utterance], condition: Condition) -> Examples:
        pool = NoisePool(voices)
        pairs = zip(self._utterances, self._clean, strict=True)
        return [(pool.draw_for_test(utterance, condition, 0).apply(clip), text) for utterance, (clip, text) in pairs]

    def _other_speaker(self) -> Examples:
        folder, utterances = self._work / "dump/grid_s4", []
        folder.mkdir(exist_ok=True)
        for video in sorted((data_folder() / "grid_s4").iterdir()):
            files = folder / f"{video.stem}.flac", folder / f"{video.stem}.mp4"
            stored = extract(Source(str(video), str(video)), *files, ROI_SIZE).source
            utterances.append(Utterance(video.stem, "s4", str(sentence_of(video.stem)), stored))
        return self._load(utterances)

    def _librispeech_beside_a_face(self) -> Examples:
        """The face speaks GRID's sentences, one after another, for as long as the sound lasts."""
        faces, examples = cycle(clip for clip, _ in self._clean), []
        for clip, text in self._load(self._librispeech):
            frames, shown = len(clip.sound) * FRAME_RATE // SAMPLE_RATE, list[Clip]()
            while self._pixels and sum(len(each.face) for each in shown) < frames:
                shown.append(next(faces))
            if shown:
                lips = np.concatenate([each.lips for each in shown])[:frames]
                clip = replace(clip, lips=lips, face=np.concatenate([each.face for each in shown])[:frames])
            examples.append((clip, text))
        return examples


def read_librispeech(speakers: Sequence[Path]) -> list[Utterance]:
    return [
        Utterance(key, speaker.name, text, Source(str(file.with_name(f"{key}.flac")), None))
        for speaker in speakers
        for file in sorted(speaker.glob("*/*.trans.txt"))
        for key, text in read_table(file).items()
    ]


def changed(examples: Examples, change: Callable[[Clip], Clip]) -> Examples:
    return [(change(clip), text) for clip, text in examples]


def without_face(clip: Clip) -> Clip:
    return replace(clip, face=np.zeros_like(clip.face))


def with_late_lips(clip: Clip) -> Clip:
    frames = (np.arange(len(clip.face)) - LATE_FRAMES).clip(min=0)
    return replace(clip, lips=clip.lips[frames], face=clip.face[frames])


def with_still_face(clip: Clip) -> Clip:
    frames = np.full(len(clip.face), len(clip.face) // 2)
    return replace(clip, lips=clip.lips[frames], face=clip.face[frames])


def with_the_next_lips(examples: Examples) -> Examples:
    """From half of the set away, since neighbours in it share their first words."""
    half = len(examples) // 2
    pairs = zip(examples, examples[half:] + examples[:half], strict=True)
    return [(replace(other, sound=clip.sound), text) for (clip, text), (other, _) in pairs]


def transcripts(search: Search, examples: Examples) -> list[str]:
    batches = batched((clip for clip, _ in examples), search.batch_size)
    return [normalize(hypothesis.text, "en") for batch in batches for hypothesis in search.decode(batch)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("models", nargs="+", metavar="TITLE=MODEL")
    parser.add_argument("--set", default="test", choices=["dev", "test"])
    parser.add_argument("--only", nargs="+", metavar="CONDITION", help="default: all")
    parser.add_argument("--inference_args", default="", help="as in run.sh")
    args = parser.parse_args()
    searches = {}
    for title, name in (each.split("=", 1) for each in args.models):
        model = load_model(name, "en")
        decoding = SearchRequest(arguments=args.inference_args).decoding_for(model)
        searches[title] = decoding.search_of(model)
    sets_for = cache(lambda pixels: TestSets(args.workdir.resolve(), args.set, pixels).by_name())
    table = Table(["WER %", *searches], [])
    print(table.markdown())
    for condition in args.only or sets_for(None):
        cells, first = [], None
        for search in searches.values():
            examples = sets_for(search.info.pixels)[condition]()
            texts = transcripts(search, examples)
            wer = jiwer.wer([normalize(text, "en") for _, text in examples], texts)
            cells.append(f"{100 * wer:.2f}{' =' if texts == first else ''}")
            first = first or texts
        print(table.markdown_row([condition, *cells]), flush=True)


if __name__ == "__main__":
    main()
