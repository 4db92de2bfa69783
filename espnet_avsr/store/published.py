"""The layout of the published Kazakh-Russian models: `asr/<lang>/{model.pt,tokens.lst}` and `lm/<lang>/`."""

import re
from dataclasses import dataclass
from pathlib import Path

from espnet_avsr.io.errors import UserError, first_line, suggestion
from espnet_avsr.io.files import shown
from espnet_avsr.io.tables import numbered_lines
from espnet_avsr.text.tokens import BLANK

PUBLISHED = "alibiserikbay/kazakh-russian-mixed-stt"
MODEL, TOKENS, LM, LEXICON = "model.pt", "tokens.lst", "lm.bin", "words.lst"
OTHER_MODELS = (
    "--model also takes an exp/asr_<tag> folder, a pack, an export, a downloaded copy of that release, "
    "or the hub name of a CTC or Whisper model, such as openai/whisper-small"
)
_ON_THE_HUB = re.compile(r"([\w.-]+/[\w.-]+)/asr/([\w-]+)/?")


@dataclass(frozen=True)
class PublishedModel:
    """One language of a release, in the folder `asr` or else in the hub's repository `repo`."""

    lang: str
    asr: Path | None = None
    repo: str = ""

    @classmethod
    def named(cls, name: str, lang: str | None) -> "PublishedModel | None":
        """A release's root or one `asr/<lang>` of it, as a folder or a hub name. Asks the hub nothing."""
        path = Path(name).expanduser()
        if (path / MODEL).is_file():
            return cls(path.resolve().name, path.resolve())
        if there := [file.parent.name for file in path.glob(f"asr/*/{MODEL}")]:
            if (lang := lang or (there[0] if len(there) == 1 else "kk")) not in there:
                raise UserError(f"{shown(path)} has no asr/{lang}: give another --lang{suggestion(lang, there)}")
            return cls(lang, path.resolve() / "asr" / lang)
        if not path.exists() and (found := _ON_THE_HUB.fullmatch(name)) and not Path(path.parts[0]).exists():
            return cls(found[2], repo=found[1])
        return cls(lang or "kk", repo=name) if name == PUBLISHED else None

    def file(self, name: str) -> Path:
        if found := self.find(name):
            return found
        raise UserError(f"{self.repo or shown(self.asr or Path())} has no {name} for {self.lang}; {OTHER_MODELS}")

    def find(self, name: str) -> Path | None:
        """One of the four files, fetched if need be. None if the release does not have it."""
        part = "asr" if name in (MODEL, TOKENS) else "lm"
        if self.asr:
            file = (self.asr if part == "asr" else self.asr.parent.parent / "lm" / self.lang) / name
            return file if file.is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        inside = f"{part}/{self.lang}/{name}"
        if isinstance(cached := try_to_load_from_cache(self.repo, inside), str):
            return Path(cached)
        try:
            return Path(hf_hub_download(self.repo, inside))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the hub and the network have errors of their own
            raise UserError(f"cannot download {self.repo} ({first_line(error)[:60]}); {OTHER_MODELS}") from None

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
