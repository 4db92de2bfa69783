"""Whisper beside faster-whisper, from files to words with times, in CPU seconds on one thread.

faster-whisper runs at its fastest: int8, greedy, with no temperature fallback, and in whichever of its two modes is
faster on the input. AVSR_BENCH_WHISPER may name the models, with commas between them.
"""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from bench_setup import Cost, Row, command, cost_of, data_folder, ratio, sized
from speech_sets import Sample, joined_chapter, kazakh_clips, librispeech_chapters, word_error_rate

from espnet_avsr import Recognizer
from espnet_avsr.text.normalize import normalize

_GRID_TICKS_PER_SECOND = 25_000
_MODELS = "openai/whisper-base,openai/whisper-large-v3-turbo"
# Each script takes a model, a language, a file for its results, and the recordings.
_SCRIPT = """
import json, sys, time
model, lang, results, *files = sys.argv[1:]
{load}
started = time.process_time()
texts = transcribe(files)
with open(results, "w") as out:
    json.dump([time.process_time() - started, texts], out)
"""
_OURS = """
from espnet_avsr import Recognizer
recognizer = Recognizer.load(model, lang=lang, device="cpu")
transcribe = lambda files: [transcript.text for transcript in recognizer.transcribe_many(files)]
"""
_THEIRS = """
from faster_whisper import BatchedInferencePipeline, WhisperModel
from espnet_avsr.media.sound import read_sound  # its own reader fails with our version of PyAV
whisper = {wrapper}(WhisperModel(model, "cpu", compute_type="int8", cpu_threads=1))
settings = dict(language=lang, beam_size=1, temperature=0, condition_on_previous_text=False, word_timestamps=True)
text_of = lambda file: "".join(segment.text for segment in whisper.transcribe(read_sound(file), **settings)[0])
transcribe = lambda files: [text_of(file) for file in files]
"""
_THEIR_MODES = {"batched": "BatchedInferencePipeline", "sequential": ""}


def measure(scratch: Path) -> Iterator[Row]:
    os.environ["OMP_NUM_THREADS"] = "1"
    chapters, clips = librispeech_chapters(), kazakh_clips()
    sets = {
        "en": [joined_chapter(chapter, scratch) for chapter in chapters[: sized(len(chapters))]],
        "kk": clips[: sized(len(clips))],
    }
    for model in os.environ.get("AVSR_BENCH_WHISPER", _MODELS).split(","):
        Recognizer.load(model, device="cpu")  # converts it
        theirs = _converted_for_them(model, scratch)
        for lang, samples in sets.items():
            yield from _compare(model, theirs, lang, samples, scratch)
        yield word_times(model)


def word_times(model: str | Path, clips: int = 60) -> Row:
    """Against GRID's alignments, for the words that are recognised rightly. The method was tuned on other clips."""
    recognizer, grid, errors = Recognizer.load(model, lang="en", device="cpu"), data_folder() / "grid", []
    for video in sorted((grid / "s1").iterdir())[7::15][: sized(clips)]:
        rows = [line.split() for line in (grid / "alignments" / "s1" / f"{video.stem}.align").read_text().splitlines()]
        starts = {word: int(start) / _GRID_TICKS_PER_SECOND for start, _, word in rows}
        words = [(normalize(word.text, "en"), word.start) for word in recognizer.transcribe(video).words]
        errors += [abs(start - starts[text]) for text, start in words if text in starts]
    share = fmean(error <= 0.2 for error in errors)
    return Row(f"{model}: word starts within 200 ms", f"{share:.1%} of {len(errors)}", "85%", share >= 0.85)


def _compare(model: str, theirs: Path, lang: str, samples: Sequence[Sample], scratch: Path) -> Iterator[Row]:
    runs = {
        mode: _run(_THEIRS.format(wrapper=wrapper), theirs, lang, samples, scratch)
        for mode, wrapper in _THEIR_MODES.items()
    }
    mode = min(runs, key=lambda mode: runs[mode][0])
    their_seconds, their_cost, _ = runs[mode]
    seconds, _, rate = _run(_OURS, model, lang, samples, scratch)
    cost = command("transcribe", *(each.file for each in samples), "--model", model, "--lang", lang, "--device", "cpu")
    yield ratio(f"{model}, {len(samples)} {lang} files, by API, against {mode}", their_seconds, seconds, 2)
    yield ratio("… by command", their_cost.cpu_seconds, cost.cpu_seconds, 2)
    yield Row("… memory", f"{cost.megabytes:,.0f} MB against {their_cost.megabytes:,.0f}")
    their_rates = {mode: run[2] for mode, run in runs.items()}
    against = " and ".join(f"{value:.1f}% {mode}" for mode, value in their_rates.items())
    yield Row("… WER", f"{rate:.1f}% against {against}", "within 0.5", rate <= min(their_rates.values()) + 0.5)


def _run(load: str, model: object, lang: str, samples: Sequence[Sample], scratch: Path) -> tuple[float, Cost, float]:
    """The CPU seconds after loading, the cost of the whole process, and the WER."""
    results = scratch / "results.json"
    cost = cost_of(sys.executable, "-c", _SCRIPT.format(load=load), model, lang, results, *(s.file for s in samples))
    seconds, texts = json.loads(results.read_text())
    return seconds, cost, word_error_rate(samples, texts, lang)


def _converted_for_them(model: str, scratch: Path) -> Path:
    converter, folder = Path(sysconfig.get_path("scripts"), "ct2-transformers-converter"), scratch / Path(model).name
    options = ["--quantization", "int8", "--copy_files", "tokenizer.json", "preprocessor_config.json"]
    subprocess.run([converter, "--model", model, "--output_dir", folder, *options], check=True, capture_output=True)
    return folder
