"""A release in the published layout (wav2vec2-base) beside the model card's own recipe, on the same cores."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from multiprocessing import get_context
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from typing import Any

import soundfile
import torch
from bench_setup import Row, data_folder, ratio, timed
from stand_in import write_stand_in
from torchaudio.models.decoder import ctc_decoder

from espnet_avsr import Recognizer
from espnet_avsr.config.files import SHIPPED, load_config
from espnet_avsr.corpus.published.grid import grid
from espnet_avsr.corpus.reader import read_corpus
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import read_sound
from espnet_avsr.media.source import SAMPLE_RATE
from espnet_avsr.models.ctc import PublishedCtc
from espnet_avsr.models.published import PublishedModel
from espnet_avsr.nn.torchscript import load_script
from espnet_avsr.score.metrics import Counts, align, percent
from espnet_avsr.search.ctc import CtcSearch
from espnet_avsr.search.kenlm import build_ngram
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.search.word_search import WordSearch
from espnet_avsr.text.tokens import canonical

_FILES, _CLIPS_A_FILE, _WORDS = 60, 3, 1_000_000
_CARD: dict[str, Any] = {
    "beam_size": 1000,
    "beam_size_token": 1000,
    "beam_threshold": 15,
    "lm_weight": 1.2,
    "word_score": 1.0,
}


@torch.inference_mode()
def measure(scratch: Path) -> Iterator[Row]:
    release, files, references = _prepare(scratch)
    symbols, script, lm = release.tokens(), load_script(release.file("model.pt")), WordLm.in_folder(scratch / "lm/kk")
    greedy = CtcSearch(
        PublishedCtc(release, "the stand-in").ctc_output("cpu", "auto"), SearchOptions(search="greedy"), None
    )

    def logits(file: Path) -> torch.Tensor:
        return script(torch.from_numpy(soundfile.read(file, dtype="float32")[0])[None])[0]

    def their_greedy(file: Path) -> str:
        best = logits(file)[0].argmax(1).unique_consecutive().tolist()
        return re.sub("[|_]", " ", "".join(symbols[n] for n in best if n < len(symbols) - 1))

    def our_greedy(file: Path) -> str:
        return greedy.decode([Clip(soundfile.read(file, dtype="float32")[0])])[0].text

    yield from _side_by_side("acoustic model, against fp32 TorchScript", their_greedy, our_greedy, files, references, 2)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        seconds = list(fresh.map(partial(_start_up, symbols, lm), [_their_search, _our_search] * 3))
    yield ratio(
        f"start-up with {_WORDS:,} words, against `ctc_decoder`", median(seconds[::2]), median(seconds[1::2]), 2
    )
    decoder = _their_search(symbols, lm)
    recognizer = Recognizer.load(scratch)
    yield from _side_by_side(
        "file to words with the LM, against beam 1000",
        lambda file: " ".join(decoder(logits(file).log_softmax(2))[0][0].words),
        lambda file: recognizer.transcribe(file).text,
        files,
        references,
        3,
    )


def _their_search(symbols: list[str], lm: WordLm) -> Any:
    names = {"blank_token": "<blank>", "sil_token": "|", "unk_word": "[UNK]", "sil_score": -0.2}
    return ctc_decoder(str(lm.lexicon), symbols, str(lm.lm), **_CARD, **names)


def _our_search(symbols: list[str], lm: WordLm) -> WordSearch:
    options = SearchOptions.of(load_config(SHIPPED / "decode_ngram.yaml"))
    return WordSearch(canonical(symbols), len(symbols) - 1, None, lm, options)


def _start_up(symbols: list[str], lm: WordLm, build: Callable[[list[str], WordLm], object]) -> float:
    return timed(partial(build, symbols, lm))[0]


def _side_by_side(
    work: str,
    theirs: Callable[[Path], str],
    ours: Callable[[Path], str],
    files: Sequence[Path],
    said: Sequence[str],
    target: float,
) -> Iterator[Row]:
    """File by file in turn, after three files to warm up."""
    runs = [[timed(partial(each, file)) for each in (theirs, ours)] for file in [*files[:3], *files]][3:]
    yield ratio(work, sum(run[0][0] for run in runs), sum(run[1][0] for run in runs), target)
    counts = [
        Counts.total(align(text.split(), run[n][1].split()).counts for text, run in zip(said, runs, strict=True))
        for n in (0, 1)
    ]
    before, after = (percent(each.errors, each.reference) for each in counts)
    yield Row("… its WER", f"{after:.2f}% against {before:.2f}%", "within 0.3 points", after - before <= 0.3)


def _prepare(scratch: Path) -> tuple[PublishedModel, list[Path], list[str]]:
    """Files of three GRID sentences, and a trigram of GRID's other sentences among a million made-up words."""
    rng, utterances = random.Random(0), read_corpus(grid(data_folder() / "grid"), "en", "grid", 1)[0]
    rng.shuffle(utterances)
    groups, files = list(batched(utterances, _CLIPS_A_FILE)), []
    for number, group in enumerate(groups[:_FILES]):
        files.append(scratch / f"{number}.wav")
        soundfile.write(
            files[-1], torch.cat([torch.from_numpy(read_sound(u.source.sound or "")) for u in group]) / 2, SAMPLE_RATE
        )
    texts = [" ".join(u.text for u in group) for group in groups]
    english = sorted(set(re.findall(r"\b[a-z]{2,9}\b", " ".join(topics.values()))))
    words = {*english, *" ".join(texts).split()}
    while len(words) < _WORDS:
        words.add(rng.choice(english) + rng.choice(english)[-rng.randint(2, 5) :])
    rare = [" ".join(some) for some in batched(rng.sample(sorted(words), _WORDS), 10)]
    (scratch / "lm/kk").mkdir(parents=True)
    build_ngram(rare + texts[_FILES:] * 200, 3, scratch / "lm/kk")
    return PublishedModel("kk", write_stand_in(scratch) / "asr/kk"), files, texts[:_FILES]
