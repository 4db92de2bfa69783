import subprocess

import pytest
import soundfile
from tiny import QUICK, ROOT, TINY

from espnet_avsr import Recognizer
from espnet_avsr.io.tables import read_table
from espnet_avsr.media.sound import read_sound

SETS = {"train": slice(0, 8), "dev": slice(8, 10), "test": slice(10, 12)}


def clips(corpus):
    videos = sorted(corpus.glob("*/*.mp4"))
    for subset, own in SETS.items():
        for number, video in enumerate(videos[own], own.start):
            yield subset, number, read_sound(str(video)), video.with_suffix(".txt").read_text().strip()


@pytest.fixture
def fleurs(tiny_corpus, tmp_path):
    """As distributed: no header, no quoting, and one sentence id for several recordings."""
    for lang in ("kk_kz", "ru_ru", "en_us"):
        for subset, number, sound, text in clips(tiny_corpus):
            (folder := tmp_path / "fleurs" / lang / "audio" / subset).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / f"{number}.wav", sound, 16_000, "FLOAT")
            with (tmp_path / "fleurs" / lang / f"{subset}.tsv").open("a") as table:
                print(7, f"{number}.wav", f'"{text} 2', text, "| а", len(sound), "MALE", sep="\t", file=table)
    return tmp_path / "fleurs"


@pytest.fixture
def ksc2(tiny_corpus, tmp_path):
    for subset, number, sound, text in clips(tiny_corpus):
        (folder := tmp_path / "ksc2/ISSAI_KSC2" / subset.title() / ["radio", "podcasts"][number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        soundfile.write(folder / f"{number}.flac", sound, 16_000)
        (folder / f"{number}.txt").write_text(text)
    return tmp_path / "ksc2"


@pytest.mark.parametrize(("name", "sizes"), [("fleurs", [16, 4, 4]), ("ksc2", [8, 2, 2])])
def test_the_recipes_go_through_every_stage(name, sizes, request, towers, tmp_path):
    arguments = f"--frontend_conf audio.name={towers['xlsr']} --num_workers 0 {QUICK} 1"
    arguments += " --augment_conf telephone_probability=0.5"
    command = [ROOT / f"egs2/{name}/asr1/run.sh", "--corpus", request.getfixturevalue(name), "--asr_args", arguments]
    subprocess.run(
        [*command, "--nj", "1", "--stop-stage", "14", "--speed_perturb_factors", "1.0 0.9"], cwd=tmp_path, check=True
    )
    assert [len(read_table(tmp_path / "data" / subset / "text")) for subset in SETS] == sizes
    assert "|decode_ngram_" in (tmp_path / "exp/RESULTS.md").read_text()
    assert list(tmp_path.glob("exp/asr_train_ctc_*/*.zip"))


def test_fleurs_in_one_language_or_both_and_a_changed_table(fleurs, cli, tmp_path):
    def last_words(corpus):
        cli("data", "--corpus", corpus, "--workdir", tmp_path, "--nj", 1)
        return {text.split()[-1] for text in read_table(tmp_path / "data/test/text").values()}

    assert (last_words(fleurs), last_words(fleurs / "ru_ru")) == ({"екі", "два"}, {"два"})
    (fleurs / "ru_ru/test.tsv").write_text((fleurs / "ru_ru/test.tsv").read_text().replace(" 2\t", " 3\t"))
    assert last_words(fleurs / "ru_ru") == {"три"}


def test_a_lip_reader_that_saw_no_video_is_given_none(ksc2, cli, tiny_corpus, tmp_path):
    cli("run", "--corpus", ksc2, "--workdir", tmp_path, *TINY, "--stop-stage", 11)
    assert Recognizer.load(next(tmp_path.glob("exp/asr_train_*"))).transcribe(
        next(tiny_corpus.glob("*/*.mp4"))
    ).streams == ("audio",)
