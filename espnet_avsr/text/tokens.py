"""Token lists in ESPnet's layout, of characters or of SentencePiece pieces."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, write_lines

BLANK, UNKNOWN, SPACE, END = "<blank>", "<unk>", "<space>", "<sos/eos>"
TOKENS_FILE, BPE_FILE = "tokens.txt", "bpe.model"


def write_char_tokens(folder: Path, texts: Iterable[str]) -> None:
    counts = Counter(token for text in texts for token in characters(text))
    write_lines(folder / TOKENS_FILE, [BLANK, UNKNOWN, *sorted(counts, key=lambda t: (-counts[t], t)), END])


def write_bpe_tokens(folder: Path, texts: Sequence[str], size: int, mode: str) -> None:
    """`size` counts the three special tokens, as in ESPnet."""
    import sentencepiece

    if size < (least := len({*"".join(texts), " "}) + 3):
        raise UserError(f"--nbpe {size} is too small for the training text's alphabet: use at least {least}")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type=mode,
        vocab_size=min(size, least + 16 * sum(map(len, set(texts)))),  # its time grows with the size asked for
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
    write_lines(folder / TOKENS_FILE, [BLANK, UNKNOWN, *map(processor.id_to_piece, range(3, size)), END])


class Tokenizer:
    """The tokens of a folder that one of the functions above has filled."""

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
    """The text of either kind of token."""
    return " ".join("".join(map(letters_of, tokens)).split())


def letters_of(token: str) -> str:
    """What a token writes. Any tag but <unk> ends a word, as SPACE does."""
    return " " if token != UNKNOWN and token[0] + token[-1] == "<>" else token.replace("▁", " ")


def ctc_frames(tokens: Sequence[object]) -> int:
    """The fewest frames in which CTC can emit the tokens: a repeat needs a blank before it."""
    return len(tokens) + sum(left == right for left, right in pairwise(tokens))


def canonical(symbols: Iterable[str]) -> list[str]:
    """Another model's symbols as our tokens: lower case, with its marks between words as SPACE and its tags as such."""
    marks = {"|": SPACE, " ": SPACE, "_": SPACE, "[unk]": UNKNOWN, "[pad]": "<pad>"}
    return [marks.get(symbol.lower(), symbol.lower().replace("|", "▁")) for symbol in symbols]
