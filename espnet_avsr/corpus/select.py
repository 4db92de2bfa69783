"""Which utterances a model can learn from."""

from collections.abc import Callable, Iterable

from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.media.source import ENCODER_RATE
from espnet_avsr.text.tokens import characters, ctc_frames


def unfit_for_training(
    utterances: Iterable[Utterance], shortest: float, longest: float, split: Callable[[str], list[str]] = characters
) -> dict[str, str]:
    """The reason for each unfit utterance, by id. `shortest` and `longest` are in seconds.

    Text that is too long for its frames is unfit, because ESPnet would give it a CTC loss of 0 and say nothing.
    """
    left_out = {}
    for utterance in utterances:
        seconds = utterance.seconds or 0
        tokens = split(utterance.text)
        if not tokens:
            left_out[utterance.id] = "its transcript has no words"
        elif seconds < shortest:
            left_out[utterance.id] = f"too short: {seconds:.2f} s, under --min_wav_duration {shortest:g}"
        elif seconds > longest:
            left_out[utterance.id] = f"too long: {seconds:.2f} s, over --max_wav_duration {longest:g}"
        elif ctc_frames(tokens) > seconds * ENCODER_RATE:
            left_out[utterance.id] = f"its text cannot be aligned: {len(tokens)} tokens in {seconds:.2f} s"
    return left_out
