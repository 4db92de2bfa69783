"""Training a neural language model with ESPnet's LM task, and its perplexity."""

import argparse
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch

from espnet_avsr.nn.batch import padded
from espnet_avsr.runtime.device import gpus_to_use
from espnet_avsr.store.language_model import build_lm, load_lm
from espnet_avsr.text.tokens import BLANK, END, UNKNOWN
from espnet_avsr.train.arguments import arguments_of, check_against_model, set_data
from espnet_avsr.train.espnet_tasks import LMTask
from espnet_avsr.train.launch import train
from espnet_avsr.train.trainer import AvsrTrainer


class _LmTask(LMTask):
    trainer = AvsrTrainer


class LmTraining:
    def __init__(self, config: Mapping[str, Any], ngpu: int | None) -> None:
        fixed = {"use_preprocessor": False, "num_att_plot": 0}
        self._args, self._gpus = arguments_of(_LmTask, {**config, **fixed}), gpus_to_use(ngpu)
        check_against_model(self._args, build_lm({**config, "token_list": [BLANK, UNKNOWN, END]}), ["loss"])

    def run(self, folder: Path, stats: Path, tokens: list[str], say: Callable[[str], None]) -> None:
        args = argparse.Namespace(**vars(self._args) | {"token_list": tokens, "fold_length": [150]})
        set_data(args, stats, "text_shape")
        train(_LmTask, args, folder, self._gpus, say)


@torch.inference_mode()
def perplexity(folder: Path, sentences: Sequence[Sequence[int]]) -> float:
    """For each token, the end of a sentence included."""
    model, total = load_lm(folder)[0], 0.0
    for batch in batched(sorted(sentences, key=len), 64):
        text = padded([np.array(ids, np.int64) for ids in batch])
        total += float(model.nll(text, torch.tensor([len(ids) for ids in batch]))[0].sum())
    return math.exp(total / sum(len(ids) + 1 for ids in sentences))
