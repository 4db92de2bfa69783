"""A pretrained network from the Hugging Face hub or a folder, with part of it frozen."""

import hashlib
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from espnet_avsr.io.errors import UserError, first_line
from espnet_avsr.io.hub import find_file, from_pretrained

# transformers has written a feature extractor and a tokenizer under all these names.
_PROCESSOR_FILES = (
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
    "merges.txt",
    "normalizer.json",
    "added_tokens.json",
    "special_tokens_map.json",
)
_MASK_EMBEDDING = "masked_spec_embed"  # only training uses it, and many wav2vec2 checkpoints leave it out
_DIGEST_BYTES = 16


class PretrainedNetwork(nn.Module):
    """Frozen parts stay in eval mode. A checkpoint holds a digest of their weights in place of the weights.

    If frozen weights are loaded from elsewhere, as `init_param` does, checkpoints hold those too.
    Its owner keeps it in an attribute named `tower`, since that name is in the keys of stored checkpoints.
    """

    def __init__(self, name: str, key: str, net: nn.Module) -> None:
        """`name` is where `net` was loaded from, and `key` is its place in `frontend_conf`."""
        super().__init__()
        self.name = name
        self.key = key
        self.net: Any = net
        self._frozen_modules: list[nn.Module] = []
        self._omitted: list[str] = []  # the weights that a checkpoint leaves out
        self._digest: bytes | None = None
        self._state_has_frozen = False
        self.register_state_dict_post_hook(PretrainedNetwork._omit_frozen_weights)
        self.register_load_state_dict_pre_hook(PretrainedNetwork._restore_frozen_weights)

    @classmethod
    def load(cls, name: str, key: str, model_types: Collection[str], kind: Any = "AutoModel", **settings: Any) -> Self:
        """A model of transformers. The arguments are those of `load_pretrained`."""
        fix = f'name another with --asr_args "--frontend_conf {key}.name=<hub name or folder>"'
        return cls(name, key, load_pretrained(name, kind, fix, model_types, **settings))

    def freeze(self, stem: Iterable[nn.Module], layers: nn.ModuleList, count: int | None) -> None:
        """Freeze `stem` and the lowest `count` layers; everything if that is all of them, or if `count` is None."""
        if count is not None and not 0 <= count <= len(layers):
            raise ValueError(f"frozen_layers must be between 0 and {len(layers)}, the layers of {self.name}")
        self._frozen_modules = [self.net] if count in (None, len(layers)) else [*stem, *layers[:count]]
        for module in self._frozen_modules:
            module.requires_grad_(False)
        self.omit_frozen_weights()
        self.train()

    def omit_frozen_weights(self) -> None:
        """From now on, checkpoints leave out the weights that are frozen now."""
        self._omitted = self._frozen_weights()
        self._digest = None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen_modules:
            module.eval()
        return self

    @property
    def wholly_frozen(self) -> bool:
        return self._frozen_modules == [self.net]

    @property
    def frozen_as_published(self) -> bool:
        """Whether the frozen weights are still those of `name`."""
        return self._omitted == self._frozen_weights()

    @property
    def digest(self) -> bytes:
        """Of the weights that a checkpoint leaves out."""
        self._digest = self._digest or self._digest_of(self._omitted)
        return self._digest

    def save(self, folder: Path) -> None:
        """Store all its weights as they are now, in a folder that can take the place of `name`."""
        self.net.save_pretrained(folder)
        config = find_file(self.name, "config.json")
        # Whatever processor the model uses has been loaded by now, so its files lie beside that one.
        for name in _PROCESSOR_FILES:
            if config and config.with_name(name).is_file():
                shutil.copyfile(config.with_name(name), folder / name)

    @contextmanager
    def frozen_weights_in_state(self) -> Iterator[None]:
        """Within the block, its state dict has the frozen weights too."""
        self._state_has_frozen = True
        try:
            yield
        finally:
            self._state_has_frozen = False

    def _frozen_weights(self) -> list[str]:
        return [key for key, weight in self.named_parameters(remove_duplicate=False) if not weight.requires_grad]

    def _digest_of(self, keys: Iterable[str]) -> bytes:
        hasher = hashlib.sha256()
        for key in keys:
            hasher.update(self.get_parameter(key).detach().cpu().contiguous().numpy().data)
        return hasher.digest()[:_DIGEST_BYTES]

    def _omit_frozen_weights(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        for key in () if self._state_has_frozen else self._omitted:
            del state[prefix + key]
        # As floats, so that ESPnet's averaging of checkpoints leaves it as it is.
        state[f"{prefix}digest"] = torch.tensor(list(self.digest), dtype=torch.float32)

    def _restore_frozen_weights(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        weights = dict(self.named_parameters(remove_duplicate=False))
        # ESPnet's `init_param` fills what its file lacks with this network's own tensors.
        absent = [key for key, own in weights.items() if state.get(prefix + key, own).data_ptr() == own.data_ptr()]
        if (stored := state.pop(f"{prefix}digest", None)) is not None:
            digest = bytes(stored.round().int().tolist())
            if digest != self.digest and digest != self._digest_of(absent):
                raise UserError(f"the frozen weights of {self.name} are not those that this model was trained with")
        for key in self._omitted:
            state.setdefault(prefix + key, weights[key].detach())
        unchanged = [
            key for key in self._omitted if key in absent or weights[key].cpu().equal(state[prefix + key].cpu())
        ]
        if unchanged != self._omitted:
            self._omitted, self._digest = unchanged, None


def quiet_transformers() -> Any:
    """The library, without its advice, and with its progress bars on a terminal only."""
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(
    name: str, kind: Any, fix: str, model_types: Collection[str] = (), new: str | None = None, **settings: Any
) -> Any:
    """Load a model of transformers, without running any code of its own.

    kind: the class that loads it, or that class's name in transformers.
    fix: how the message ends if it cannot be loaded.
    model_types: the values of `model_type` that are accepted; by default, any.
    new: a weight that the model lacks is an error, unless its name has this in it.
    """
    transformers = quiet_transformers()
    loader = getattr(transformers, kind) if isinstance(kind, str) else kind
    try:
        config = from_pretrained(transformers.AutoConfig, name, trust_remote_code=False)
        if model_types and config.model_type not in model_types:
            raise UserError(f"{name} is a {config.model_type} model, not one of {', '.join(model_types)}: {fix}")
        net, report = from_pretrained(
            loader, name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, **settings
        )
    except UserError:
        raise
    except Exception as error:  # the hub, the network and each weight format have errors of their own
        raise UserError(f"cannot load the pretrained model {name} ({first_line(error)[:120]}): {fix}") from None
    missing = []
    for key in sorted(report["missing_keys"]):
        if key.endswith(_MASK_EMBEDDING):
            nn.init.zeros_(net.get_parameter(key))  # it would be random, and so differ from one load to the next
        elif not (new and new in key):
            missing.append(key)
    if missing:
        raise UserError(f"{name} lacks {len(missing)} weights, such as {missing[0]}: {fix}")
    return net
