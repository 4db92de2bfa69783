"""ESPnet's neural language models, for shallow fusion."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from espnet2.lm.espnet_model import ESPnetLanguageModel
from espnet2.lm.seq_rnn_lm import SequentialRNNLM

from espnet_avsr.config.construct import choose, construct
from espnet_avsr.config.files import read_yaml
from espnet_avsr.nn.checkpoint import read_checkpoint
from espnet_avsr.nn.espnet_parts import TransformerLM
from espnet_avsr.store.folder import CONFIG, weights_file

_KINDS = {"seq_rnn": SequentialRNNLM, "transformer": TransformerLM}


def build_lm(config: Mapping[str, Any]) -> ESPnetLanguageModel:
    size = len(config["token_list"])
    lm = construct(choose(_KINDS, config.get("lm"), "lm"), config.get("lm_conf"), "lm_conf", vocab_size=size)
    return ESPnetLanguageModel(lm, size)


def load_lm(folder: Path) -> tuple[ESPnetLanguageModel, dict[str, Any]]:
    config = read_yaml(folder / CONFIG)
    model = build_lm(config)
    model.load_state_dict(read_checkpoint(weights_file(folder, config)))
    return model.eval(), config
