"""Errors on listed words and on all others, without and with `--hotwords`, for each search.

On LibriSpeech the list has every word of the eight chapters that BERT's vocabulary lacks: names and rare terms, most of
them absent from any one utterance. The weights were chosen on the first four chapters, so this measures the last four.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from bench_setup import Row, data_folder, sized
from speech_sets import librispeech_chapters

from espnet_avsr import Recognizer
from espnet_avsr.config.files import SHIPPED, load_config
from espnet_avsr.corpus.published.grid import sentence_of
from espnet_avsr.io.files import read_text, write_lines
from espnet_avsr.io.hub import find_file
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.sound import read_sound
from espnet_avsr.score.metrics import align, percent
from espnet_avsr.search.ctc import CtcSearch
from espnet_avsr.search.options import SearchOptions, WordLm
from espnet_avsr.store.decoding import Decoding
from espnet_avsr.store.loader import load_model
from espnet_avsr.text.normalize import normalize

_GRID_HOTWORDS = ("blue", "green", "red", "white", "again", "now", "please", "soon")


def measure(scratch: Path) -> Iterator[Row]:
    chapters = librispeech_chapters()[4:]
    samples = [sample for chapter in chapters[: sized(len(chapters))] for sample in chapter]
    clips, texts, listed = [Clip(read_sound(str(s.file))) for s in samples], [s.text for s in samples], rare_words()

    # The same beam with and without, so that the difference is the hotwords' alone.
    options = SearchOptions(search="whisper", beam_size=4)
    searches = (
        Decoding("openai/whisper-base", replace(options, hotwords=each), lang="en").load() for each in ((), listed)
    )
    yield from compare("Whisper", texts, [[h.text for h in search.decode(clips)] for search in searches], listed)

    acoustic = load_model("facebook/wav2vec2-base-960h", "en").ctc_output("cpu", "auto")
    posteriors = CtcSearch(acoustic, SearchOptions(search="greedy"), None).posteriors(clips)
    for name in ("greedy", "ngram"):
        options = SearchOptions.of(load_config(SHIPPED / f"decode_{name}.yaml"))
        ctc_searches = (CtcSearch(acoustic, replace(options, hotwords=each), zipf_lm(scratch)) for each in ((), listed))
        results = [[search.search(each).text for each in posteriors if each] for search in ctc_searches]
        yield from compare(f"CTC, {name}", texts, results, listed)
    yield from joint_search()


def joint_search() -> Iterator[Row]:
    """The GRID model on a speaker whom it does not know. Its colours and last words are listed."""
    videos = sorted((data_folder() / "grid_s4").glob("*.mp4"))
    model = data_folder() / "models" / "grid_0.2.zip"
    recognizers = (Recognizer.load(model, hotwords=each) for each in ((), _GRID_HOTWORDS))
    results = [[recognizer.transcribe(video).text for video in videos] for recognizer in recognizers]
    yield from compare("joint search", [sentence_of(video.stem) or "" for video in videos], results, _GRID_HOTWORDS)


def compare(name: str, texts: Sequence[str], results: Sequence[Sequence[str]], listed: Sequence[str]) -> Iterator[Row]:
    (before, others_before), (after, others_after) = (error_rates(texts, each, listed) for each in results)
    yield Row(f"{name}: WER on listed words", f"{before:.1f}% to {after:.1f}%", "half", after <= before / 2)
    yield Row(
        "… on the others", f"{others_before:.2f}% to {others_after:.2f}%", "+0.3", others_after <= others_before + 0.3
    )


def error_rates(references: Sequence[str], hypotheses: Sequence[str], listed: Sequence[str]) -> tuple[float, float]:
    """On the listed words and on the others. An insertion counts by the word that was inserted."""
    errors, words, wanted = {True: 0, False: 0}, {True: 0, False: 0}, {word.lower() for word in listed}
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        for said, written in align(normalize(reference, "en").split(), normalize(hypothesis, "en").split()).pairs():
            is_listed = (said or written) in wanted
            words[is_listed] += bool(said)
            errors[is_listed] += said != written
    return percent(errors[True], words[True]), percent(errors[False], words[False])


@cache
def common_words() -> list[str]:
    """BERT's whole words, which it lists from the most frequent."""
    file = find_file("google-bert/bert-base-uncased", "vocab.txt")
    assert file
    return [
        "a",
        "i",
        *(word for word in read_text(file).split() if word.isascii() and word.isalpha() and len(word) > 1),
    ]


def rare_words() -> tuple[str, ...]:
    said = {word for chapter in librispeech_chapters() for sample in chapter for word in sample.text.lower().split()}
    return tuple(sorted(word for word in said - set(common_words()) if word.isalpha()))


def zipf_lm(folder: Path) -> WordLm:
    """A language model that knows only how frequent the common words are. KenLM needs one bigram."""
    words = [*common_words(), "don't", "i'm", "it's", "i'll", "can't", "that's", "won't", "i've", "didn't"]
    log_probs = -np.log10(10 * np.arange(3, len(words) + 3))
    unigrams = ["-7\t<unk>\t0", "-99\t<s>\t0", "-1.3\t</s>\t0", *map("{:.3f}\t{}\t0".format, log_probs, words)]
    header = ["\\data\\", f"ngram 1={len(unigrams)}", "ngram 2=1", "", "\\1-grams:"]
    write_lines(folder / "zipf.arpa", [*header, *unigrams, "", "\\2-grams:", "-1\t<s> the", "", "\\end\\"])
    return WordLm(folder / "zipf.arpa")
