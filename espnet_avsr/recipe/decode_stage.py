"""Stage 12: decoding."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.io.digest import content_digest, digest, remembered_digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.progress import counted, duration
from espnet_avsr.io.tables import write_table
from espnet_avsr.recipe.downloaded import as_tag
from espnet_avsr.recipe.held_out import HeldOut, Item
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan
from espnet_avsr.recipe.search_files import keep_search
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.recipe.trained_data import require_unseen
from espnet_avsr.runtime.device import choose_device, describe_device, within_memory
from espnet_avsr.runtime.parallel import Workers, cores, map_or_raise
from espnet_avsr.search.options import SearchOptions
from espnet_avsr.store.decoding import Decoding
from espnet_avsr.store.folder import CONFIG, DECODE_CONFIG
from espnet_avsr.store.migrations import migrate_config_file

if TYPE_CHECKING:
    from espnet_avsr.media.clip import Clip
    from espnet_avsr.search.interface import Search

DECODING = "decoding.json"
_TUNING = ".tuning"
_TUNING_UTTERANCES = 300
_ONE_AT_A_TIME = threading.Lock()  # a search has state, and a cluster's worker may have threads


@dataclass(frozen=True)
class _DecodedBatch:
    lines: list[dict[str, str]]  # for each utterance, its line in each of ESPnet's output files
    seconds: float  # from stored clips to hypotheses, without loading the model or corrupting the clips
    parameters: int
    device: str


def decode_dir(plan: Plan) -> Path:
    neural_lm, _, lm_digests = language_models(plan)
    parts = [plan.search_file.stem]
    if neural_lm:
        parts.append("lm")
    if arguments := as_tag(plan.run.inference_args)[:40]:
        parts.append(arguments)
    parts.append(digest(plan.search, _checkpoint_name(plan), *lm_digests)[:6])
    return plan.asr_dir / "_".join(parts)


def search_config(plan: Plan) -> dict[str, Any]:
    """The decode config, with the weights that tuning chose if it asks for tuning."""
    return read_yaml(decode_dir(plan) / _TUNING / DECODE_CONFIG) if plan.search.get("tune") else plan.search


def decoding_of(plan: Plan, config: dict[str, Any]) -> Decoding:
    neural_lm, word_lm, _ = language_models(plan)
    decoding = Decoding(plan.asr_dir, SearchOptions.of(config), None, neural_lm, word_lm, plan.run.device)
    if plan.downloaded:
        return replace(decoding, model=plan.downloaded.source, lang=plan.downloaded.lang)
    return replace(decoding, checkpoint=str(plan.checkpoint()))


def decode(plan: Plan) -> Iterator[Step]:
    if plan.downloaded:
        weights = plan.downloaded.key
        yield Step(plan.asr_dir, weights, partial(_describe_download, plan), in_place=True)
    else:
        weights = remembered_digest(plan.checkpoint())
        migrate_config_file(plan.asr_dir / CONFIG)
    if (size := plan.trained_model.roi_size) not in (None, plan.dump.roi_size):
        raise UserError(f"{shown(plan.asr_dir)} was trained on --roi_size {size}: run from --stage 3 with that size")
    plan.check_crop_scale(plan.trained_model)
    folder = decode_dir(plan)
    system: tuple[object, ...] = (weights, stamp_of(plan.asr_dir), plan.search, *language_models(plan)[2])
    if plan.search.get("tune"):
        if not plan.has_valid_set:
            raise UserError(f"decode config key tune needs a valid set, and there is no data/{plan.run.valid_set}")
        system += (content_digest(plan.work.raw / plan.run.valid_set / DATA_DIGEST),)
        yield Step(folder / _TUNING, system, partial(_tune, plan))
    with _decoding_workers(plan) as workers:
        for name in plan.run.test_sets:
            test_set = HeldOut(plan, name)
            clips = content_digest(plan.work.raw / test_set.base / DATA_DIGEST)
            inputs = (system, clips, *test_set.corruption_identity())
            yield Step(folder / name, inputs, partial(_decode_set, test_set, digest(system), workers))
    _load_search.cache_clear()
    is_ablation = plan.search.get("without") or plan.run.inference_asr_model
    if plan.run.stage <= 12 and not plan.downloaded and not is_ablation:
        yield keep_search(plan, search_config(plan), system)


def _checkpoint_name(plan: Plan) -> str:
    return "its own weights" if plan.downloaded else plan.checkpoint().name


def _describe_download(plan: Plan, folder: Path) -> None:
    assert plan.downloaded
    facts = {"download_model": plan.run.download_model, "source": plan.downloaded.source, "digest": plan.downloaded.key}
    write_yaml(folder / "download.yaml", facts)


@contextmanager
def _decoding_workers(plan: Plan) -> Iterator[Workers]:
    """Local processes stay for all the sets, so that each loads the model once. They share the cores."""
    processes = plan.run.inference_nj
    if plan.cluster or processes == 1:
        yield plan.cluster or 1
        return
    from espnet_avsr.runtime.processes import ProcessPool

    pool = ProcessPool(processes, {"OMP_NUM_THREADS": str(max(1, cores() // processes))})
    try:
        yield pool
    finally:
        pool.kill()


def _decode_set(test_set: HeldOut, system_digest: str, workers: Workers, folder: Path) -> None:
    plan = test_set.plan
    require_unseen(plan, test_set.base)
    items = test_set.items()
    search = search_config(plan)
    decoding = decoding_of(plan, search)
    started = time.perf_counter()
    batches = list(batched(items, decoding.options.batch_size))
    decode_batch = partial(_decode_batch, decoding, system_digest)
    results = list(map_or_raise(decode_batch, batches, workers, f"decoding {test_set.name}"))
    lines = [each for result in results for each in result.lines]
    for file in lines[0]:
        write_table(folder / file, {item.utterance.id: own[file] for item, own in zip(items, lines, strict=True)})
    speech_seconds = sum(item.utterance.seconds or 0 for item in items)
    facts = {
        "checkpoint": _checkpoint_name(plan),
        "training": stamp_of(plan.asr_dir),
        "search": search,
        "real_time_factor": sum(result.seconds for result in results) / speech_seconds,
        "parameters": results[0].parameters,
        "device": results[0].device,
    }
    write_lines(folder / DECODING, [json.dumps(facts, indent=2)])
    say(f"{test_set.name}: {counted(len(items), 'utterance')} in {duration(time.perf_counter() - started)}")


@lru_cache(1)
def _load_search(decoding: Decoding, _system_digest: str) -> "Search":
    """The digest keeps a cluster's worker from using weights that have been replaced since it loaded them."""
    return decoding.load()


def _decode_batch(decoding: Decoding, system_digest: str, batch: Sequence[Item]) -> _DecodedBatch:
    with _ONE_AT_A_TIME, within_memory('lower batch_size with --inference_args "--batch_size 1"'):
        search = _load_search(decoding, system_digest)
        started = time.perf_counter()
        clips = [_load_clip(item, search) for item in batch]
        loading_seconds = time.perf_counter() - started
        clips = [item.corrupt(clip) for item, clip in zip(batch, clips, strict=True)]
        started = time.perf_counter()
        hypotheses = search.decode(clips)
        seconds = loading_seconds + time.perf_counter() - started
    lines = [
        {
            "text": hypothesis.text,
            "token": " ".join(hypothesis.tokens),
            "token_int": " ".join(map(str, hypothesis.token_ids)),
            "score": f"{hypothesis.score:.4f}",
        }
        for hypothesis in hypotheses
    ]
    gpus = 1 if choose_device(decoding.device).type == "cuda" else 0
    return _DecodedBatch(lines, seconds, search.info.parameters, describe_device(gpus))


def _load_clip(item: Item, search: "Search") -> "Clip":
    from espnet_avsr.media.clip import load

    return load(item.utterance.source, search.info.uses_audio, search.info.pixels)


def _tune(plan: Plan, folder: Path) -> None:
    """Chooses the word n-gram's weights on a fixed sample of the valid set."""
    from espnet_avsr.search.ctc import CtcSearch
    from espnet_avsr.search.tuning import tuned

    decoding = decoding_of(plan, plan.search)
    search = decoding.load()
    assert isinstance(search, CtcSearch) and search.words
    items = sorted(HeldOut(plan, plan.run.valid_set).items(), key=lambda item: digest(item.utterance.id))
    log_probs = []
    references = []
    for item in items[:_TUNING_UTTERANCES]:
        if posteriors := search.posteriors([_load_clip(item, search)])[0]:
            log_probs.append(posteriors.log_probs)
            references.append(item.utterance.text)
    best, wer = tuned(search.words, decoding.options, log_probs, references)
    options = asdict(replace(best, tune=False))
    write_yaml(folder / DECODE_CONFIG, {key: options[key] for key in [*plan.search, "lm_weight", "word_score"]})
    say(f"lm_weight {best.lm_weight:g} and word_score {best.word_score:g} give {wer:.2f}% WER on {plan.run.valid_set}")
