"""From a flat config to a model, and from an experiment folder to a trained one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.model.avsr import AvsrModel
from espnet_avsr.model.config import read_yaml
from espnet_avsr.model.construct import choose, construct
from espnet_avsr.model.espnet_parts import CTC, SpecAug, TransformerDecoder
from espnet_avsr.model.experiment import FORMAT_VERSION, default_checkpoint
from espnet_avsr.model.frontend import AudioVisualFrontend
from espnet_avsr.model.hformer import BiModalHformer

# The config keys that choose a class; each has a `<key>_conf` with its arguments.
PARTS: dict[str, dict[str, type]] = {
    "frontend": {"audio_visual": AudioVisualFrontend},
    "specaug": {"specaug": SpecAug},
    "encoder": {"bimodal_hformer": BiModalHformer},
    "decoder": {"transformer": TransformerDecoder},
}


def build_model(config: Mapping[str, Any]) -> AvsrModel:
    def part(key: str, **given: Any) -> Any:
        return construct(choose(PARTS[key], config.get(key), key), config.get(f"{key}_conf"), f"{key}_conf", **given)

    tokens = config["token_list"]
    frontend = part("frontend")
    encoder = part("encoder", input_sizes=frontend.output_size())
    size = encoder.output_size()
    return construct(
        AvsrModel,
        config.get("model_conf"),
        "model_conf",
        token_list=tokens,
        frontend=frontend,
        specaug=config.get("specaug") and part("specaug"),
        encoder=encoder,
        decoder=config.get("decoder") and part("decoder", vocab_size=len(tokens), encoder_output_size=size),
        ctc=construct(CTC, config.get("ctc_conf"), "ctc_conf", odim=len(tokens), encoder_output_size=size),
    )


def load_model(folder: Path, checkpoint: str | None = None) -> tuple[AvsrModel, dict[str, Any]]:
    """The model of an `exp/asr_<tag>` folder, in eval mode, and its config."""
    if not (folder / "config.yaml").is_file():
        raise UserError(f"{shown(folder)} is not a trained model: expected an exp/asr_<tag> folder with config.yaml")
    config = read_yaml(folder / "config.yaml")
    if config.get("format_version") != FORMAT_VERSION:
        raise UserError(f"{shown(folder)} was not trained by this or an earlier release of espnet-avsr")
    file = folder / (checkpoint or default_checkpoint(config))
    weights = read_checkpoint(file)
    model = build_model(config)
    try:
        model.load_state_dict(weights.get("model", weights))
    except RuntimeError:
        raise UserError(f"{shown(file)} does not fit the model that config.yaml beside it describes") from None
    return model.eval(), config


def read_checkpoint(file: Path) -> dict[str, Any]:
    """Tensors and plain data only: nothing in the file is run."""
    if not file.is_file():
        raise UserError(f"{shown(file)} does not exist: has training finished?")
    try:
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception:  # a damaged pickle raises almost anything
        raise UserError(f"{shown(file)} is damaged, or holds more than weights, and was not loaded") from None
