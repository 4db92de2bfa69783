"""The work folder: its paths, its lock, and what it remembers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from espnet_avsr.corpus.data_dir import media_table
from espnet_avsr.corpus.layouts import corpus_language
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.recipe.corpus_record import DEMO, CorpusRecord
from espnet_avsr.recipe.erased import TRAINED_ON, Marks
from espnet_avsr.recipe.options import CorpusOptions, DumpOptions
from espnet_avsr.recipe.step import STAMP

# The stage that uses each of the dump options.
_DUMP_STAGES = {
    "speed_perturb_factors": 2,
    "roi_size": 3,
    "crop_scale": 3,
    "sync": 3,
    "min_wav_duration": 4,
    "max_wav_duration": 4,
}


@dataclass(frozen=True)
class Workdir:
    root: Path
    expdir: Path | None = None  # in place of exp/

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def demo(self) -> Path:
        return self.root / DEMO

    @property
    def raw(self) -> Path:
        return self.root / "dump" / "raw"

    @property
    def clips(self) -> Path:
        return self.root / "dump" / "clips"

    @property
    def features(self) -> Path:
        return self.root / "dump" / "features"

    @property
    def exp(self) -> Path:
        return self.expdir or self.root / "exp"

    @property
    def ngram(self) -> Path:
        return self.exp / "ngram"

    @property
    def erased(self) -> Marks:
        return self.corpus_record().erased

    def corpus_record(self) -> CorpusRecord:
        """That of the corpus that stage 1 read last."""
        return CorpusRecord(self.data, self._recall("corpus").get("corpus"))

    def org(self, subset: str) -> Path:
        return self.raw / "org" / subset

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.data.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.data / ".lock", blocking=False):
                yield
        except Timeout:
            raise UserError(f"another run is using {self.root}: wait for it, or give another --workdir") from None

    def corpus_options(self, given: dict[str, Any], stage: int) -> CorpusOptions:
        """The options `given`, over those of the last stage 1. Another corpus starts from the defaults."""
        remembered = self._recall("corpus")
        if given.get("corpus", remembered.get("corpus")) != remembered.get("corpus"):
            if not Path(given["corpus"]).is_dir():
                raise UserError(f"--corpus {shown(Path(given['corpus']))} is not a folder")
            if stage > 1:
                raise UserError(f"--corpus {shown(Path(given['corpus']))} has not been read yet: run from --stage 1")
            if not self._has_moved_to(given["corpus"]):
                lang = given.get("lang") or corpus_language(Path(given["corpus"]), given.get("corpus_layout"))
                remembered = {"lang": lang} if lang else {}
        return CorpusOptions(**remembered | given)

    def dump_options(self, given: dict[str, Any], stage: int) -> DumpOptions:
        """The options `given`; for the stages that this run skips, over those that they last ran with."""
        return DumpOptions(**{k: v for k, v in self._recall("dump").items() if _DUMP_STAGES[k] < stage} | given)

    def remember_corpus(self, options: CorpusOptions) -> None:
        self._remember("corpus", asdict(options))

    def remember_dump(self, options: DumpOptions, stage: int) -> None:
        self._remember(
            "dump", self._recall("dump") | {k: v for k, v in asdict(options).items() if _DUMP_STAGES[k] == stage}
        )

    def remember_results(self, experiment: Path | None = None) -> None:
        """Notes where `--expdir` and `--asr_exp` put results, so that erasure finds them."""
        places = self._recall("results")
        for folder, kind in ((self.expdir, "expdir"), (experiment, "experiment")):
            if folder:  # a path within the work folder moves with it
                places[str(folder.relative_to(self.root) if folder.is_relative_to(self.root) else folder)] = kind
        self._remember("results", places)

    def result_folders(self) -> list[Path]:
        """The experiments, language models, statistics and reports of all its runs, wherever they are."""
        folders = set((self.root / "exp").glob("*/"))
        for place, kind in self._recall("results").items():
            if kind == "experiment":
                folders.add(self.root / place)
            else:  # it may hold the user's own folders too
                folders |= {folder for folder in (self.root / place).glob("*/") if _is_result(folder)}
        return sorted(folders)

    def _has_moved_to(self, corpus: str) -> bool:
        """Whether the corpus that was read last is gone, and its training files are in the same places in `corpus`."""
        earlier = self.corpus_record().corpus
        if earlier is None or Path(earlier).exists():
            return False
        files = [file for _, file in media_table(self.data / "train")]
        found = sum(Path(corpus + file.removeprefix(earlier)).exists() for file in files)
        return found > len(files) / 2

    def _recall(self, topic: str) -> dict[str, Any]:
        file = self.data / f".{topic}.json"
        return json.loads(read_text(file)) if file.exists() else {}

    def _remember(self, topic: str, options: dict[str, Any]) -> None:
        if options != self._recall(topic):
            write_lines(self.data / f".{topic}.json", [json.dumps(options)])


def _is_result(folder: Path) -> bool:
    return any((folder / name).exists() for name in (STAMP, TRAINED_ON, "report.html"))
