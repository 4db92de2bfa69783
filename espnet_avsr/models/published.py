"""The files of the published Kazakh-Russian models: `asr/<lang>/{model.pt,tokens.lst}` and `lm/<lang>/`."""

import re
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.io.hub import DownloadError, find_file, is_hub_name
from espnet_avsr.io.tables import numbered_lines
from espnet_avsr.text.tokens import BLANK

PUBLISHED = "alibiserikbay/kazakh-russian-mixed-stt"
# Its model files are TorchScript, which is code, so a later upload must not change what runs by default.
PUBLISHED_REVISION = "26298d2a61dc1573bfc11b7055c7d09a1e64b8a4"
MODEL = "model.pt"
TOKENS = "tokens.lst"
LM = "lm.bin"
LEXICON = "words.lst"
OTHER_MODELS = (
    "--model also takes an exp/asr_<tag> folder, a pack, an export, a downloaded copy of the default model, "
    "or the hub name of a pack, a CTC model or a Whisper model"
)
_BEST_OTHER_MODEL = (
    "for Kazakh, try --model shyngys879/kazakh-whisper-large-v3-turbo, for which the Kaz-ASR code-switching "
    "benchmark reports 12% WER, against 42% for stock Whisper large-v3"
)
_ONE_LANGUAGE = re.compile(r"(.+)/asr/([\w-]+)/?")


@dataclass(frozen=True)
class PublishedModel:
    """One language's model: in `folder`, which is its `asr/<lang>`, or else in the hub repository `repo`."""

    lang: str
    folder: Path | None = None
    repo: str = ""

    @classmethod
    def named(cls, name: str, lang: str | None) -> "PublishedModel | None":
        """`name` is the root of such a layout or one `asr/<lang>` in it, as a folder or a hub name. No download."""
        path = Path(name).expanduser()
        if lang == "auto":  # the model for mixed speech takes either language
            lang = "rukk"
        if (path / MODEL).is_file():
            return cls(path.resolve().name, path.resolve())
        if languages := [file.parent.name for file in path.glob(f"asr/*/{MODEL}")]:
            lang = lang or (languages[0] if len(languages) == 1 else "kk")
            if lang not in languages:
                raise UserError(f"{shown(path)} has no asr/{lang}: give another --lang{suggestion(lang, languages)}")
            return cls(lang, path.resolve() / "asr" / lang)
        if (found := _ONE_LANGUAGE.fullmatch(name)) and is_hub_name(found[1]):
            return cls(found[2], repo=found[1])
        return cls(lang or "kk", repo=name) if name == PUBLISHED else None

    def file(self, name: str) -> Path:
        if found := self.find(name):
            return found
        where = shown(self.folder) if self.folder else self.repo
        raise UserError(f"{where} has no {name} for {self.lang}; {OTHER_MODELS}")

    def find(self, name: str) -> Path | None:
        """One of the four files, downloaded if need be. None if there is no such file."""
        part = "asr" if name in (MODEL, TOKENS) else "lm"
        if self.folder:
            file = (self.folder if part == "asr" else self.folder.parent.parent / "lm" / self.lang) / name
            return file if file.is_file() else None
        revision = PUBLISHED_REVISION if self.repo == PUBLISHED else None
        try:
            return find_file(self.repo, f"{part}/{self.lang}/{name}", revision)
        except DownloadError as error:
            advice = f"{_BEST_OTHER_MODEL}; " if self.repo == PUBLISHED else ""
            raise UserError(f"{error}; {advice}{OTHER_MODELS}") from None

    def tokens(self) -> list[str]:
        """The symbol of each class, with the blank last."""
        file, symbols = self.file(TOKENS), {}
        for number, line in numbered_lines(file):
            *symbol, index = line.split()
            if len(symbol) != 1 or not index.isdecimal():
                raise UserError(f"{shown(file)}:{number}: expected a symbol, a tab and its index")
            symbols[int(index)] = symbol[0]
        if sorted(symbols) != list(range(len(symbols))):
            raise UserError(f"{shown(file)}: the indices do not run from 0 without a gap")
        return [*(symbols[index] for index in sorted(symbols)), BLANK]
