"""A pack's README.md: a model card with the metadata that the Hugging Face hub reads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from espnet_avsr.corpus.utterance import Utterance, summary
from espnet_avsr.io.hub import split_revision
from espnet_avsr.io.progress import counted
from espnet_avsr.io.table_formats import Table
from espnet_avsr.models.contract import TrainableModel
from espnet_avsr.score.results import Result, comparison
from espnet_avsr.store.folder import pretrained_confs

_TASK = "automatic-speech-recognition"
_INPUTS = {"audio": "sound", "video": "lips"}


def model_card(
    name: str, model: TrainableModel, training_set: Sequence[Utterance], results: Sequence[Result], language_model: str
) -> Iterator[str]:
    """`language_model` describes the one that the search uses."""
    config = model.config
    pretrained = [conf["name"] for conf in pretrained_confs(config).values()]
    on_the_hub = [each for each in pretrained if not Path(each).is_absolute()]
    origins = list(on_the_hub)
    if len(on_the_hub) < len(pretrained):
        origins.append("a local model")
    if config.get("pretrained_model"):
        origins.append("an earlier model")
    repositories = [split_revision(each)[0] for each in on_the_hub]
    speakers = counted(len({utterance.speaker for utterance in training_set}), "speaker")
    facts = {
        "Language": config["lang"],
        "Input": " and ".join(_INPUTS[stream] for stream in model.streams),
        "Parameters": f"{model.info.parameters:,}",
        "Starts from": ", ".join(origins) or "random weights",
        "Tokens": model.own_tokens or f"{len(config['token_list'])}, {config['token_type']}",
        "Training set": f"{summary(training_set)}, {speakers}",
        "Longest training utterance": f"{config['longest']:.1f} s",
        "Language model": language_model,
    }
    metadata = yaml.safe_dump(_metadata(name, model, repositories, results), sort_keys=False, allow_unicode=True)
    yield from ["---", metadata.rstrip(), "---", ""]
    yield from [f"# {name}", "", "A speech recogniser trained with espnet-avsr.", ""]
    yield from ["```sh", f"espnet-avsr transcribe FILE --model {name}.zip", "```", ""]
    yield from ["If these files are a repository on the Hugging Face hub, give its name as `--model`.", ""]
    yield Table(["", ""], list(facts.items())).markdown()
    if results[0].synthetic:
        yield from ["", "It was trained on synthetic speech only, and will not recognise real speech."]
    yield from ["", "## Results", "", "Rates are in percent. They may be far worse on speech unlike these sets."]
    yield from comparison(results, "###")


def _metadata(name: str, model: TrainableModel, base_models: list[str], results: Sequence[Result]) -> dict[str, Any]:
    """It names no licence, since that depends on the training data."""
    tags = ["espnet", "espnet-avsr", "audio", _TASK]
    if "video" in model.streams:
        tags.append("audio-visual-speech-recognition")
    metadata = {"language": model.config["lang"], "library_name": "espnet", "pipeline_tag": _TASK, "tags": tags}
    if base_models:
        metadata["base_model"] = base_models
    evaluations = [
        {
            "task": {"type": _TASK},
            "dataset": {
                "name": f"{result.subset} (set {result.subset_hash})",
                "type": "custom",
                "split": result.subset,
            },
            "metrics": [{"type": rate, "value": round(result.rates[rate], 2)} for rate in ("wer", "cer")],
        }
        for result in results
    ]
    return metadata | {"metrics": ["wer", "cer"], "model-index": [{"name": name, "results": evaluations}]}
