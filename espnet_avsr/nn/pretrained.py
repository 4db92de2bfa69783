"""A pretrained network from the Hugging Face hub or a folder, with part of it frozen."""

import hashlib
import shutil
import sys
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError, first_line

_PROCESSOR_FILES = ("preprocessor_config.json", "tokenizer.json", "tokenizer_config.json")


class PretrainedNetwork(nn.Module):
    """Frozen parts stay in eval mode. A checkpoint holds a digest of their weights in place of the weights."""

    def __init__(
        self, name: str, key: str, model_types: Collection[str], kind: str = "AutoModel", **settings: Any
    ) -> None:
        """`key` is its place in `frontend_conf`, and `kind` the class of transformers that loads it."""
        super().__init__()
        fix = f'name another with --asr_args "--frontend_conf {key}.name=<hub name or folder>"'
        self.name, self.key, self.net = name, key, load_pretrained(name, kind, fix, model_types, **settings)
        self._frozen: list[nn.Module] = []
        self.register_state_dict_post_hook(_replace_frozen_by_digest)
        self.register_load_state_dict_pre_hook(_replace_digest_by_frozen)

    def freeze(self, stem: Iterable[nn.Module], layers: nn.ModuleList, count: int | None) -> None:
        """Freeze the stem and the lowest `count` layers; everything if that is all of them, or `count` is None."""
        if count is not None and not 0 <= count <= len(layers):
            raise ValueError(f"frozen_layers must be between 0 and {len(layers)}, the layers of {self.name}")
        self._frozen = [self.net] if count in (None, len(layers)) else [*stem, *layers[:count]]
        for module in self._frozen:
            module.requires_grad_(False)
        self._frozen_weights = {key: weight for key, weight in self.named_parameters() if not weight.requires_grad}
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    @property
    def wholly_frozen(self) -> bool:
        return self._frozen == [self.net]

    def save(self, folder: Path) -> None:
        """All its weights as they are now, in a folder that can take the place of `name`."""
        from transformers.utils import cached_file

        self.net.save_pretrained(folder)
        for name in _PROCESSOR_FILES:
            if file := cached_file(self.name, name, _raise_exceptions_for_missing_entries=False):
                shutil.copyfile(file, folder / name)

    @cached_property
    def digest(self) -> bytes:
        hasher = hashlib.sha256()
        for weight in self._frozen_weights.values():
            hasher.update(weight.detach().cpu().contiguous().numpy().data)
        return hasher.digest()[:16]


def _replace_frozen_by_digest(tower: PretrainedNetwork, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key in tower._frozen_weights:
        del state[prefix + key]
    # As floats, so that ESPnet's averaging of checkpoints leaves it as it is.
    state[f"{prefix}digest"] = torch.tensor(list(tower.digest), dtype=torch.float32)


def _replace_digest_by_frozen(tower: PretrainedNetwork, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    digest = state.pop(f"{prefix}digest", None)
    if digest is not None and bytes(digest.round().int().tolist()) != tower.digest:
        raise UserError(f"the frozen weights of {tower.name} are not those that this model was trained with")
    for key, weight in tower._frozen_weights.items():
        state.setdefault(prefix + key, weight.detach())


def quiet_transformers() -> Any:
    """The library, without its advice, and with its progress bars on a terminal only."""
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(
    name: str, kind: str, fix: str, model_types: Collection[str] = (), new: str | None = None, **settings: Any
) -> Any:
    """A weight that the model lacks is an error, unless its name has `new` in it. None of the model's code is run."""
    transformers = quiet_transformers()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if model_types and config.model_type not in model_types:
            raise UserError(f"{name} is a {config.model_type} model, not one of {', '.join(model_types)}: {fix}")
        net, report = getattr(transformers, kind).from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **settings
        )
    except UserError:
        raise
    except Exception as error:  # the hub, the network and each weight format have errors of their own
        raise UserError(f"cannot load the pretrained model {name} ({first_line(error)[:120]}): {fix}") from None
    if missing := sorted(key for key in report["missing_keys"] if not (new and new in key)):
        raise UserError(f"{name} lacks {len(missing)} weights, such as {missing[0]}: {fix}")
    return net
