"""The recipe's options."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from espnet_avsr.media.source import CROP_SCALE, ROI_SIZE
from espnet_avsr.runtime.parallel import cores

DEFAULT_STOP_STAGE = 13
LAST_STAGE = 14
DEFAULT_TEST_SETS = ["dev", "test"]


@dataclass(frozen=True)
class CorpusOptions:
    """What stage 1 reads. No `corpus` means the user's own data dirs if there are any, and else the demo."""

    corpus: str | None = None
    corpus_layout: str | None = None
    lang: str = "kk"
    split: str = "speaker"


@dataclass(frozen=True)
class DumpOptions:
    """What stages 2 to 4 make of the data."""

    speed_perturb_factors: list[float] = field(default_factory=list)
    roi_size: int = ROI_SIZE
    crop_scale: float = CROP_SCALE  # the model decides it
    sync: bool = False
    min_wav_duration: float = 0.3
    max_wav_duration: float = 20.0


@dataclass(frozen=True)
class RunOptions:
    stage: int = 1
    stop_stage: int = DEFAULT_STOP_STAGE
    skip_data_prep: bool = False
    skip_train: bool = False
    data_script: Path | None = None
    train_set: str = "train"
    valid_set: str = "dev"
    test_sets: list[str] = field(default_factory=DEFAULT_TEST_SETS.copy)
    token_type: str = "char"
    nbpe: int = 200
    bpemode: str = "bpe"
    asr_config: Path | None = None
    asr_args: str = ""
    asr_tag: str | None = None
    asr_exp: Path | None = None
    download_model: str | None = None
    pretrained_model: Path | None = None
    use_lm: bool = False
    lm_config: Path = Path("conf/train_lm.yaml")
    lm_args: str = ""
    lm_train_text: list[Path] = field(default_factory=list)
    use_ngram: bool = False
    ngram_num: int = 3
    lm: Path | None = None
    lexicon: Path | None = None
    noise_folder: Path | None = None
    rir_folder: Path | None = None
    noise_seed: int = 0
    inference_config: Path | None = None
    inference_args: str = ""
    inference_asr_model: str | None = None
    inference_nj: int = 1
    nj: int = field(default_factory=cores)
    ngpu: int | None = None  # for training; None means all that work
    device: str | None = None  # for all else that runs a model, here or on a worker: "cpu", "cuda" or None for either
    scheduler: str | None = None

    @property
    def names_its_model(self) -> bool:
        """Whether the model is given by name and not trained, so that the training config plays no part."""
        return bool(self.download_model or (self.skip_train and (self.asr_exp or self.asr_tag)))

    def for_submitting(self) -> "RunOptions":
        """The options for a machine that leaves its GPU work to a cluster, and so need not have the GPUs itself."""
        return replace(self, ngpu=None) if self.scheduler and self.ngpu else self
