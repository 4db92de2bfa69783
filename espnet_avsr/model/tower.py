"""A pretrained network from the Hugging Face hub or a folder, with part of it frozen."""

import hashlib
import sys
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError, first_line


class Tower(nn.Module):
    """Frozen parts stay in eval mode. A checkpoint holds a digest of their weights in place of the weights."""

    def __init__(self, name: str, key: str, model_types: Collection[str], **settings: Any) -> None:
        super().__init__()
        self.name, self.net = name, _load(name, key, model_types, settings)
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

    @cached_property
    def digest(self) -> bytes:
        hasher = hashlib.sha256()
        for weight in self._frozen_weights.values():
            hasher.update(weight.detach().cpu().contiguous().numpy().data)
        return hasher.digest()[:16]


def _replace_frozen_by_digest(tower: Tower, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for key in tower._frozen_weights:
        del state[prefix + key]
    # As floats, so that ESPnet's averaging of checkpoints leaves it as it is.
    state[f"{prefix}digest"] = torch.tensor(list(tower.digest), dtype=torch.float32)


def _replace_digest_by_frozen(tower: Tower, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    digest = state.pop(f"{prefix}digest", None)
    if digest is not None and bytes(digest.round().int().tolist()) != tower.digest:
        raise UserError(f"the frozen weights of {tower.name} are not those that this model was trained with")
    for key, weight in tower._frozen_weights.items():
        state.setdefault(prefix + key, weight.detach())


def _load(name: str, key: str, model_types: Collection[str], settings: dict[str, Any]) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    fix = f'name another with --asr_args "--frontend_conf {key}.name=<hub name or folder>"'
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in model_types:
            raise UserError(f"{name} is a {config.model_type} model, not one of {', '.join(model_types)}: {fix}")
        net, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **settings
        )
    except UserError:
        raise
    except Exception as error:  # the hub, the network and each weight format have errors of their own
        raise UserError(f"cannot load the pretrained model {name} ({first_line(error)[:120]}): {fix}") from None
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{name} lacks {len(missing)} weights, such as {missing[0]}: {fix}")
    return net
