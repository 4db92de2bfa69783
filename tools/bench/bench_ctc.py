"""wav2vec2-base in the published layout beside the model card's own recipe, in CPU seconds on one thread.

The card runs its TorchScript in float32, and searches with torchaudio's `ctc_decoder` at beam 1000.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import soundfile
import torch
from bench_hotwords import common_words, rare_words
from bench_setup import Row, cpu_timed, ratio, sized
from speech_sets import Sample, librispeech_chapters, word_error_rate
from stand_in import write_stand_in
from torchaudio.models.decoder import ctc_decoder

from espnet_avsr import Recognizer
from espnet_avsr.models.published import MODEL, PublishedModel
from espnet_avsr.nn.torchscript import load_script
from espnet_avsr.runtime.device import gains_from_bf16
from espnet_avsr.search.kenlm import build_ngram
from espnet_avsr.search.options import WordLm

_CARD = {"beam_size": 1000, "beam_size_token": 1000, "beam_threshold": 15, "lm_weight": 1.2, "word_score": 1.0}
_WARM_UP_FILES = 2

type Transcribe = Callable[[Path], str]


def measure(scratch: Path) -> Iterator[Row]:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    everything = [sample for chapter in librispeech_chapters() for sample in chapter]
    samples = everything[:: round(len(everything) / sized(len(everything)))]
    published = PublishedModel("kk", write_stand_in(scratch) / "asr" / "kk")
    lm = _write_lm(scratch / "lm" / "kk", [sample.text.lower() for sample in everything])
    symbols, script = published.tokens(), load_script(published.file(MODEL))
    names = {"blank_token": "<blank>", "sil_token": "|", "unk_word": "[UNK]", "sil_score": -0.2}
    decoder = ctc_decoder(str(lm.lexicon), symbols, str(lm.lm), **_CARD, **names)

    @torch.inference_mode()
    def card(file: Path) -> str:
        logits = script(torch.from_numpy(soundfile.read(file, dtype="float32")[0])[None])[0]
        return " ".join(decoder(logits.log_softmax(2))[0][0].words)

    def ours(precision: str) -> Transcribe:
        recognizer = Recognizer.load(scratch, device="cpu", inference_args=f"--precision {precision}")
        return lambda file: recognizer.transcribe(file).text

    # int8 is what `auto` gives on a CPU without bf16 instructions.
    systems = {"card": card, "int8": ours("int8")}
    if gains_from_bf16(torch.device("cpu")):
        systems["bf16"] = ours("auto")
    results = _side_by_side(systems, samples)
    their_seconds, their_rate = results.pop("card")
    for name, (seconds, rate) in results.items():
        yield ratio(f"{len(samples)} files to words, in {name}", their_seconds, seconds, 3 if name == "bf16" else 2)
        yield Row("… its WER", f"{rate:.2f}% against {their_rate:.2f}%", "within 0.3", rate - their_rate <= 0.3)


def _side_by_side(systems: dict[str, Transcribe], samples: Sequence[Sample]) -> dict[str, tuple[float, float]]:
    """The seconds and the WER of each system. They take turns, file by file."""
    runs: dict[str, list[tuple[float, str]]] = {name: [] for name in systems}
    for number, sample in enumerate([*samples[:_WARM_UP_FILES], *samples]):
        for name, transcribe in systems.items():
            result = cpu_timed(partial(transcribe, sample.file))
            if number >= _WARM_UP_FILES:
                runs[name].append(result)
    return {
        name: (sum(seconds for seconds, _ in own), word_error_rate(samples, [text for _, text in own], "en"))
        for name, own in runs.items()
    }


def _write_lm(folder: Path, texts: Sequence[str]) -> WordLm:
    """It knows every word that is said, among 20,000 common ones, but nothing of their order."""
    folder.mkdir(parents=True)
    with_apostrophes = re.findall(r"\w+'\w*", " ".join(texts))
    build_ngram([*common_words(), *rare_words(), *with_apostrophes], 2, folder)
    return WordLm.in_folder(folder)
