"""Token lists in ESPnet's layout, of characters or of SentencePiece subwords."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines

BLANK = "<blank>"
UNKNOWN = "<unk>"
SPACE = "<space>"
END = "<sos/eos>"
TOKENS_FILE = "tokens.txt"
BPE_FILE = "bpe.model"

_SPECIAL_TOKEN_COUNT = 3  # BLANK, UNKNOWN and END. SentencePiece also starts with three of its own
_MAX_SUBWORD_CHARACTERS = 16  # SentencePiece's default


def write_char_tokens(folder: Path, texts: Iterable[str]) -> None:
    counts = Counter(token for text in texts for token in characters(text))
    by_frequency = sorted(counts, key=lambda token: (-counts[token], token))
    write_lines(folder / TOKENS_FILE, [BLANK, UNKNOWN, *by_frequency, END])


def write_bpe_tokens(folder: Path, texts: Sequence[str], size: int, mode: str) -> None:
    """`size` counts the three special tokens, as in ESPnet."""
    import sentencepiece

    min_size = len({*"".join(texts), " "}) + _SPECIAL_TOKEN_COUNT
    # No text has more subwords than this. The trainer's time grows with the size that it is asked for.
    max_size = min_size + _MAX_SUBWORD_CHARACTERS * sum(map(len, set(texts)))
    if size < min_size:
        raise UserError(f"--nbpe {size} is too small for the training text's alphabet: use at least {min_size}")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type=mode,
        vocab_size=min(size, max_size),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentence_length=1 << 20,
        num_threads=1,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    if len(processor) < size:
        raise UserError(f"--nbpe {size} is too large for the training text: use at most {len(processor)}")
    (folder / BPE_FILE).write_bytes(model.getvalue())
    subwords = [processor.id_to_piece(number) for number in range(_SPECIAL_TOKEN_COUNT, size)]
    write_lines(folder / TOKENS_FILE, [BLANK, UNKNOWN, *subwords, END])


class Tokenizer:
    """Splits text into the tokens that `write_char_tokens` or `write_bpe_tokens` has written to a folder."""

    def __init__(self, folder: Path) -> None:
        self.tokens = read_text(folder / TOKENS_FILE).split()
        self._ids = {token: number for number, token in enumerate(self.tokens)}
        self._bpe = None
        if (folder / BPE_FILE).exists():
            import sentencepiece

            self._bpe = sentencepiece.SentencePieceProcessor(model_proto=(folder / BPE_FILE).read_bytes())

    def split(self, text: str) -> list[str]:
        return self._bpe.encode(text, out_type=str) if self._bpe else characters(text)

    def ids(self, text: str) -> list[int]:
        return [self._ids.get(token, self._ids[UNKNOWN]) for token in self.split(text)]


def characters(text: str) -> list[str]:
    return [SPACE if character == " " else character for character in text]


def joined(tokens: Iterable[str]) -> str:
    """The text that characters or subwords spell."""
    return " ".join("".join(map(letters_of, tokens)).split())


def letters_of(token: str) -> str:
    """A token's text. Every special token except <unk> counts as a space."""
    is_special = token.startswith("<") and token.endswith(">")
    return " " if is_special and token != UNKNOWN else token.replace("▁", " ")


def ctc_frames(tokens: Sequence[object]) -> int:
    """The fewest frames in which CTC can emit the tokens: a repeat needs a blank before it."""
    return len(tokens) + sum(left == right for left, right in pairwise(tokens))


def canonical(symbols: Iterable[str]) -> list[str]:
    """Another model's symbols as our tokens: in lower case, with our names for the space and the special tokens."""
    marks = {"|": SPACE, " ": SPACE, "_": SPACE, "[unk]": UNKNOWN, "[pad]": "<pad>"}
    return [marks.get(symbol.lower(), symbol.lower().replace("|", "▁")) for symbol in symbols]
