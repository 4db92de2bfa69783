"""Stage 12: decoding."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.config.files import read_yaml, write_yaml
from espnet_avsr.io.digest import content_digest, digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.io.progress import counted, duration
from espnet_avsr.io.tables import write_table
from espnet_avsr.recipe.held_out import HeldOut, Item
from espnet_avsr.recipe.lm_stages import language_models
from espnet_avsr.recipe.plan import DATA_DIGEST, Plan, as_tag
from espnet_avsr.recipe.step import Step, say, stamp_of
from espnet_avsr.runtime.parallel import map_or_raise
from espnet_avsr.store.folder import CONFIG, DECODE_CONFIG
from espnet_avsr.store.migrations import migrate_config_file

if TYPE_CHECKING:
    from espnet_avsr.media.clip import Clip
    from espnet_avsr.search.interface import Search
    from espnet_avsr.store.decoding import Decoding

DECODING = "decoding.json"
_TABLES = ("text", "token", "token_int", "score")
_TUNING_UTTERANCES = 300
_ONE_AT_A_TIME = threading.Lock()  # a search has state, and a cluster's worker may have threads


def decode_dir(plan: Plan) -> Path:
    neural, _, made_from = language_models(plan)
    words = [plan.search_file.stem, "lm" * bool(neural), as_tag(plan.run.inference_args)[:40]]
    return plan.asr_dir / "_".join([*filter(None, words), digest(plan.search, plan.checkpoint().name, *made_from)[:6]])


def search_config(plan: Plan) -> dict[str, Any]:
    """The decode config, with the weights that tuning chose if it asks for that."""
    return read_yaml(decode_dir(plan) / ".tuning" / DECODE_CONFIG) if plan.search.get("tune") else plan.search


def decode(plan: Plan) -> Iterator[Step]:
    checkpoint, training, folder = plan.checkpoint(), stamp_of(plan.asr_dir), decode_dir(plan)
    migrate_config_file(plan.asr_dir / CONFIG)
    if (size := read_yaml(plan.asr_dir / CONFIG).get("roi_size")) != plan.dump.roi_size:
        raise UserError(f"{shown(plan.asr_dir)} was trained on --roi_size {size}: run from --stage 3 with that size")
    model: tuple[object, ...] = (content_digest(checkpoint), training, plan.search, *language_models(plan)[2])
    if plan.search.get("tune"):
        model += (content_digest(plan.work.raw / plan.run.valid_set / DATA_DIGEST),)
        yield Step(folder / ".tuning", model, partial(_tune, plan))
    for name in plan.run.test_sets:
        held_out = HeldOut(plan, name)
        inputs = (model, content_digest(plan.work.raw / held_out.base / DATA_DIGEST), *held_out.corruption_identity())
        yield Step(folder / name, inputs, partial(_decode, held_out, digest(model)))
    _loaded.cache_clear()


def decoding_of(plan: Plan, config: dict[str, Any]) -> "Decoding":
    from espnet_avsr.search.options import SearchOptions
    from espnet_avsr.store.decoding import Decoding

    neural, word_lm, _ = language_models(plan)
    return Decoding(plan.asr_dir, SearchOptions.of(config), str(plan.checkpoint()), neural, word_lm, plan.run.device)


def _decode(held_out: HeldOut, version: str, folder: Path) -> None:
    """The real-time factor runs from stored clips to hypotheses, without loading the model or corrupting the clips."""
    plan, items, search = held_out.plan, held_out.items(), search_config(held_out.plan)
    decoding, started = decoding_of(plan, search), time.perf_counter()
    batches, work = list(batched(items, decoding.options.batch_size)), partial(_recognise, decoding, version)
    results = list(map_or_raise(work, batches, plan.cluster or 1, f"decoding {held_out.name}"))
    rows = [row for result in results for row in result["rows"]]
    for column, file in enumerate(_TABLES):
        write_table(folder / file, {u.id: row[column] for (u, _), row in zip(items, rows, strict=True)})
    facts: dict[str, object] = {
        "checkpoint": plan.checkpoint().name,
        "training": stamp_of(plan.asr_dir),
        "search": search,
    }
    speed = sum(result["seconds"] for result in results) / sum(u.seconds or 0 for u, _ in items)
    facts |= {"real_time_factor": speed, "parameters": results[0]["parameters"], "device": results[0]["device"]}
    write_lines(folder / DECODING, [json.dumps(facts, indent=2)])
    say(f"{held_out.name}: {counted(len(items), 'utterance')} in {duration(time.perf_counter() - started)}")


@lru_cache(1)
def _loaded(decoding: "Decoding", _version: str) -> "Search":
    return decoding.load()


def _recognise(decoding: "Decoding", version: str, batch: Sequence[Item]) -> dict[str, Any]:
    from espnet_avsr.runtime.device import describe_device, gpus_to_use, within_memory

    with _ONE_AT_A_TIME, within_memory('lower batch_size with --inference_args "--batch_size 1"'):
        recogniser = _loaded(decoding, version)
        started = time.perf_counter()
        clips = [_stored(item, recogniser) for item in batch]
        seconds = time.perf_counter() - started
        for number, (_, corruptions) in enumerate(batch):
            for corruption in corruptions:
                clips[number] = corruption.apply(clips[number])
        started = time.perf_counter()
        found = recogniser.decode(clips)
    return {
        "rows": [(h.text, " ".join(h.tokens), " ".join(map(str, h.token_ids)), f"{h.score:.4f}") for h in found],
        "seconds": seconds + time.perf_counter() - started,
        "parameters": recogniser.info.parameters,
        "device": describe_device(0 if decoding.device == "cpu" else min(gpus_to_use(None), 1)),
    }


def _stored(item: Item, recogniser: "Search") -> "Clip":
    from espnet_avsr.media.clip import load

    return load(item[0].source, recogniser.info.uses_audio, recogniser.info.pixels)


def _tune(plan: Plan, folder: Path) -> None:
    from espnet_avsr.search.ctc import CtcSearch
    from espnet_avsr.search.tuning import tuned

    decoding = decoding_of(plan, plan.search)
    recogniser = decoding.load()
    assert isinstance(recogniser, CtcSearch) and recogniser.words
    items = sorted(HeldOut(plan, plan.run.valid_set).items(), key=lambda item: digest(item[0].id))[:_TUNING_UTTERANCES]
    found = {item[0]: recogniser.posteriors([_stored(item, recogniser)])[0] for item in items}
    log_probs, texts = [p.log_probs for p in found.values() if p], [u.text for u, p in found.items() if p]
    best, rate = tuned(recogniser.words, decoding.options, log_probs, texts)
    write_yaml(
        folder / DECODE_CONFIG,
        {key: asdict(replace(best, tune=False))[key] for key in [*plan.search, "lm_weight", "word_score"]},
    )
    say(f"lm_weight {best.lm_weight:g} and word_score {best.word_score:g} give {rate:.2f}% WER on {plan.run.valid_set}")
