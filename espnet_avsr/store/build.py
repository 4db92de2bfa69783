"""From a flat config to a model, and from a stored one to a trained model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espnet_avsr.config.construct import choose, construct
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.media.source import MAX_PIECE_SECONDS
from espnet_avsr.models.avhubert import AvHubert
from espnet_avsr.models.hybrid import HybridModel
from espnet_avsr.models.whisper import Whisper
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.nn.encoders.fusion import Concatenation
from espnet_avsr.nn.encoders.hformer import BiModalHformer
from espnet_avsr.nn.encoders.mlca import Mlca
from espnet_avsr.nn.espnet_parts import CTC, SpecAug, TransformerDecoder
from espnet_avsr.nn.frontends.audio_visual import AudioVisualFrontend
from espnet_avsr.nn.pretrained import PretrainedNetwork
from espnet_avsr.store.folder import PACKED_WEIGHTS, default_checkpoint, read_config

type Model = HybridModel | Whisper

# The config keys that choose a class; each has a `<key>_conf` with its arguments.
PARTS: dict[str, dict[str, type]] = {
    "frontend": {"audio_visual": AudioVisualFrontend, "whisper": Whisper},
    "specaug": {"specaug": SpecAug},
    "encoder": {"bimodal_hformer": BiModalHformer, "mlca": Mlca, "avhubert": AvHubert, "concatenate": Concatenation},
    "decoder": {"transformer": TransformerDecoder},
}


def build_model(config: Mapping[str, Any]) -> Model:
    def part(key: str, **given: Any) -> Any:
        return construct(choose(PARTS[key], config.get(key), key), config.get(f"{key}_conf"), f"{key}_conf", **given)

    tokens = config["token_list"]
    if choose(PARTS["frontend"], config.get("frontend"), "frontend") is Whisper:
        return _build_whisper(config)
    frontend = part("frontend")
    encoder = part("encoder", input_sizes=frontend.output_size())
    size = encoder.output_size()
    return construct(
        HybridModel,
        config.get("model_conf"),
        "model_conf",
        token_list=tokens,
        frontend=frontend,
        specaug=config.get("specaug") and part("specaug"),
        encoder=encoder,
        decoder=config.get("decoder") and part("decoder", vocab_size=len(tokens), encoder_output_size=size),
        ctc=construct(CTC, config.get("ctc_conf"), "ctc_conf", odim=len(tokens), encoder_output_size=size),
    )


def _build_whisper(config: Mapping[str, Any]) -> Whisper:
    branches = config.get("frontend_conf") or {}
    others = [key for key in ("specaug", "encoder", "decoder", "model_conf", "pretrain_conf") if config.get(key)]
    if others := others + [f"frontend_conf.{key}" for key in branches if key != "audio" and branches[key]]:
        raise UserError(f"config key {others[0]} has no effect with frontend: whisper, which is a whole model")
    facts = {"lang": config.get("lang", "kk"), "longest": config.get("longest", MAX_PIECE_SECONDS)}
    return construct(Whisper, branches.get("audio"), "frontend_conf.audio", token_list=config["token_list"], **facts)


def load_model(folder: Path, checkpoint: str | None = None) -> tuple[Model, dict[str, Any]]:
    """The model of an `exp/asr_<tag>` folder or an opened pack, in eval mode, and its config."""
    config, packed = read_config(folder), (folder / PACKED_WEIGHTS).exists()
    file = folder / (PACKED_WEIGHTS if packed else checkpoint or default_checkpoint(config))
    weights = read_checkpoint(file, ": delete it, and stage 11 makes it again" * (".ave" in file.name))
    model = build_model(config)
    if packed:  # its towers are stored whole, in folders of their own
        prefixes = tuple(f"{name}." for name in pretrained_networks(model))
        weights |= {key: value for key, value in model.state_dict().items() if key.startswith(prefixes)}
    try:
        model.load_state_dict(weights.get("model", weights))
    except RuntimeError:
        raise UserError(f"{shown(file)} does not fit the model that config.yaml beside it describes") from None
    return model.eval(), config


def pretrained_networks(model: Model) -> dict[str, PretrainedNetwork]:
    return {name: module for name, module in model.named_modules() if isinstance(module, PretrainedNetwork)}
