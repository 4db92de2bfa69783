"""Do machine-made transcripts help? GRID with 70 transcripts, with and without the recogniser's words for the rest.

python tools/bench/self_training.py FOLDER [--prepare_only]

1. Whisper-tiny is fine-tuned on the 70 transcribed clips.
2. `corpus import` transcribes the other training clips with it, and keeps those that it is confident of.
3. The GRID recipe's model is trained on the 70 alone, and on both. The two get the same number of updates.

Both are tested on the same clips, clean and in 0 dB babble. The exit status is 1 unless errors in babble are halved.
Run the same command again to go on after a stop.
"""

import argparse
import random
import shutil
import subprocess
import sys
from pathlib import Path

import jiwer
from bench_setup import data_folder

from espnet_avsr.io.tables import read_table

ROOT = Path(__file__).resolve().parents[2]
MODEL_CONFIG = ROOT / "egs2" / "grid" / "avsr1" / "conf" / "train_grid.yaml"
TEACHER_CONFIG = ROOT / "conf" / "tuning" / "train_small_whisper.yaml"
CLIPS = {"test": 89, "dev": 89, "train": 70}
TEACHER_ARGS = "--max_epoch 30"
# The small study's optimiser. An epoch is a fixed number of updates, so that the two corpora get equally many.
MODEL_ARGS = (
    "--optim muon --optim_conf lr=0.006 weight_decay=0.05 --scheduler linear_decay --scheduler_conf warmup_steps=30"
    " --batch_size 16 --num_iters_per_epoch 44 --max_epoch 32 --keep_nbest_models 5"
)
TEST_SETS = ("test", "test_babble_0dB")


def prepare(folder: Path) -> None:
    """`few/` and `both/` start as one corpus. `raw/` has the other clips, with no transcripts."""
    grid = data_folder() / "grid"
    videos = sorted((grid / "s1").iterdir())
    random.Random(0).shuffle(videos)
    for subset, count in CLIPS.items():
        for video in videos[:count]:
            rows = (grid / "alignments" / "s1" / f"{video.stem}.align").read_text().splitlines()
            words = [word for row in rows if (word := row.split()[-1]) not in ("sil", "sp")]
            for corpus in ("few", "both"):
                copy = copied(video, folder / corpus / subset / "s1")
                copy.with_suffix(".txt").write_text(" ".join(words))
        videos = videos[count:]
    for video in videos:
        copied(video, folder / "raw")


def copied(file: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(file, folder / file.name))


def espnet_avsr(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "espnet_avsr", *map(str, words)], check=True)


def trained(corpus: Path, name: str, config: Path, arguments: str) -> Path:
    """Trains and decodes in a work folder of its own, and returns the experiment folder."""
    work = corpus.with_name(f"work_{name}")
    espnet_avsr(
        *("run", "--workdir", work, "--corpus", corpus, "--lang", "en", "--test_sets", " ".join(TEST_SETS)),
        *("--asr_config", config, "--asr_tag", name, "--asr_args", arguments),
    )
    return work / "exp" / f"asr_{name}"


def word_error_rates(experiment: Path, corpus: Path) -> list[float]:
    references = {f"s1-{file.stem}": file.read_text() for file in (corpus / "test" / "s1").glob("*.txt")}
    rates = []
    for test_set in TEST_SETS:
        (decoded,) = experiment.glob(f"decode*/{test_set}/text")
        hypotheses = read_table(decoded)
        rates.append(100 * jiwer.wer(list(references.values()), [hypotheses[key] for key in references]))
    return rates


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the corpora and the work folders")
    parser.add_argument("--prepare_only", action="store_true", help="lay out the corpora, and train nothing")
    args = parser.parse_args()
    folder = args.folder.resolve()
    prepare(folder)
    if args.prepare_only:
        return 0
    few = folder / "few"
    both = folder / "both"
    teacher = trained(few, "teacher", TEACHER_CONFIG, TEACHER_ARGS)
    options = ["--out", both / "train", "--speaker", "s1", "--model", teacher, "--lang", "en"]
    espnet_avsr("corpus", "import", folder / "raw", *options)
    machine_made = len(list((both / "train" / "s1").glob("*.machine")))
    alone = word_error_rates(trained(few, "few", MODEL_CONFIG, MODEL_ARGS), few)
    helped = word_error_rates(trained(both, "both", MODEL_CONFIG, MODEL_ARGS), both)
    print("|Transcripts|WER, clean|WER, 0 dB babble|\n|---|--:|--:|")
    print(f"|{CLIPS['train']}|{alone[0]:.2f}|{alone[1]:.2f}|")
    print(f"|{CLIPS['train']} and {machine_made} machine-made|{helped[0]:.2f}|{helped[1]:.2f}|")
    return 0 if helped[1] <= alone[1] / 2 else 1


if __name__ == "__main__":
    sys.exit(main())
