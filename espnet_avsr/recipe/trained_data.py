"""What a model has been trained on, kept as signatures of content, so that it is never tested on that data.

A model's record includes those of the models that it started from, and goes into its pack.
"""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from espnet_avsr.config.files import read_yaml
from espnet_avsr.corpus.clip_names import original
from espnet_avsr.corpus.data_dir import read_data_dir
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown, write_lines
from espnet_avsr.recipe.erased import TRAINED_ON, Marks, utterance_mark
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import say
from espnet_avsr.recipe.training_checks import is_copy_of_training_set
from espnet_avsr.store.folder import CONFIG, TRAINED_DATA, is_stored_model

_SIGNATURE = re.compile(rb"^([0-9a-f]+ [0-9a-f]+)\r?$", re.MULTILINE)
_MAX_RECORD_BYTES = 1 << 30  # 14 million utterances
_SEEN_LIST = "seen_in_training.txt"


def signatures_to_record(plan: Plan) -> list[str]:
    """The new model's record. Refuses to start from a model that was trained on this run's held-out data."""
    signatures: set[str] = set()
    for model in _earlier_models(plan):
        inherited = _record_of(plan, model)
        _refuse_seen(plan, model, inherited, [name for name in plan.sets if name != plan.train_set])
        signatures.update(inherited or ())
    signatures.update(_record_for(plan, read_data_dir(plan.work.raw / plan.train_set, plan.work.root)))
    return sorted(signatures)


def require_unseen(plan: Plan, name: str) -> None:
    """Refuses to score the data dir `name` with an experiment or a pack that was trained on any of it."""
    if (folder := plan.trained_model.folder) and is_stored_model(folder):
        _refuse_seen(plan, folder, _record_of(plan, folder), [name])


def _earlier_models(plan: Plan) -> list[Path]:
    """The experiments and packs that weights come from: `--pretrained_model`, and those that the config names."""
    config = plan.config_as_given
    paths = [Path(name) for name in map(os.path.expanduser, _strings_in(config)) if name]
    paths += [Path(str(source).split(":")[0]).parent for source in config.get("init_param") or ()]
    if plan.run.pretrained_model:
        paths.append(plan.run.pretrained_model)
    if plan.lip_parts and plan.lip_parts.reader_model:
        paths.append(plan.lip_parts.reader_model)
    return list(dict.fromkeys(path.resolve() for path in paths if is_stored_model(path)))


def _strings_in(config: object) -> Iterator[str]:
    if isinstance(config, str):
        yield config
    elif isinstance(config, dict):
        for value in config.values():
            yield from _strings_in(value)


def _refuse_seen(plan: Plan, model: Path, record: list[str] | None, names: Sequence[str]) -> None:
    from espnet_avsr.corpus.same_recordings import Signatures

    trained_on = Signatures(record or ())
    marks = Marks(model / TRAINED_ON).read() if record is None else set()
    if record is None and not marks:
        say(f"{shown(model)} does not record what it was trained on: make sure that it was not {' or '.join(names)}")
        return
    for name in names:
        if is_copy_of_training_set(plan, name):
            continue
        utterances = read_data_dir(plan.work.raw / name, plan.work.root)
        if record is not None:
            signatures = _signatures(plan, utterances, variants=True)
            seen = [key for key, lines in signatures.items() if any(line in trained_on for line in lines)]
        elif name != plan.run.valid_set:  # the marks include the model's own valid set
            seen = [u.id for u in utterances if utterance_mark(u.id) in marks]
        else:
            seen = []
        if seen:
            write_lines(listing := plan.work.raw / name / _SEEN_LIST, sorted(seen))
            raise UserError(
                f"{shown(model)} was trained on {len(seen)} of the {len(utterances)} utterances of {name}, so results"
                f" there would be too good: use the split that it was trained with, or take those in {shown(listing)}"
                f" out of {name}"
            )


def _signatures(plan: Plan, stored: Sequence[Utterance], variants: bool = False) -> dict[str, list[str]]:
    from espnet_avsr.corpus.same_recordings import signature, stored_prints

    texts = {original(u.id): u.text for u in stored}
    prints = stored_prints(stored, plan.cluster or plan.run.nj, variants)
    return {key: [signature(texts[key], each) for each in prints[key]] for key in prints}


def _record_for(plan: Plan, training_set: Sequence[Utterance]) -> list[str]:
    return sorted(line for lines in _signatures(plan, training_set).values() for line in lines)


def _record_of(plan: Plan, model: Path) -> list[str] | None:
    """None if the model has no record, and none can be made."""
    if model.is_file():
        try:
            with zipfile.ZipFile(model) as pack, pack.open(TRAINED_DATA) as member:
                return _parsed(member.read(_MAX_RECORD_BYTES))
        except KeyError:
            return None
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise UserError(f"{shown(model)} is damaged, or is not a pack: copy it again") from None
    if (model / TRAINED_DATA).exists():
        return _parsed((model / TRAINED_DATA).read_bytes())
    if (stored := _training_set_of_older_experiment(model)) is None:
        return None
    record = _record_for(plan, stored)
    if model.resolve().parent == plan.work.exp.resolve():
        write_lines(model / TRAINED_DATA, record)
    return record


def _parsed(content: bytes) -> list[str]:
    return [line.decode() for line in _SIGNATURE.findall(content)]


def _training_set_of_older_experiment(model: Path) -> list[Utterance] | None:
    """Up to version 0.2.0 there was no record. Stage 10's folder beside the experiment lists its stored clips."""
    config = read_yaml(model / CONFIG) if (model / CONFIG).is_file() else {}
    for shapes in config.get("train_shape_file") or ():
        folder = model.resolve().parent.joinpath(*Path(shapes).parts[-3:-1])
        if (folder / "text").is_file():
            stored = read_data_dir(folder, folder)
            if all(Path(u.source.sound or u.source.picture or "").exists() for u in stored):
                return stored
    return None
