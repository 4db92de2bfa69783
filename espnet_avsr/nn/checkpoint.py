"""Reading weights. Nothing in a file is run."""

import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from espnet2.torch_utils.load_pretrained_model import load_pretrained_model
from safetensors.torch import load_file, save_file

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.nn.network import Network
from espnet_avsr.nn.pretrained import PretrainedNetwork


def read_checkpoint(file: Path, fix: str = "") -> dict[str, Any]:
    """`fix` ends the message about a damaged file."""
    if not file.is_file():
        raise UserError(f"{shown(file)} does not exist: has training finished?")
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        if zipfile.is_zipfile(file):  # torch writes checksums, but does not check them
            with zipfile.ZipFile(file) as archive:
                if archive.testzip():
                    raise ValueError
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception:  # a damaged pickle raises almost anything
        raise UserError(f"{shown(file)} is damaged, or holds more than weights, and was not loaded{fix}") from None


def load_weights(network: Network, file: Path) -> None:
    """Load one of ESPnet's checkpoints, or the file of `save_weights`. It must fit the network exactly."""
    fix = ": delete it, and stage 11 makes it again" if ".ave" in file.name else ""
    weights = read_checkpoint(file, fix)
    if file.suffix == ".safetensors":
        pretrained = _pretrained_prefixes(network)
        weights |= {key: value for key, value in network.state_dict().items() if key.startswith(pretrained)}
    try:
        network.load_state_dict(weights.get("model", weights))  # checkpoint.pth holds the optimiser too
    except RuntimeError:
        raise UserError(f"{shown(file)} does not fit the model that config.yaml beside it describes") from None


def load_init_param(network: torch.nn.Module, source: str, ignore_mismatch: bool) -> None:
    """Load one entry of ESPnet's `init_param`, `<file>:<from>:<to>:<excluded>`, into frozen layers too."""
    read_checkpoint(Path(source.split(":")[0]))  # ESPnet's own loader would offer to run what the file holds
    with ExitStack() as stack:
        for module in network.modules():
            if isinstance(module, PretrainedNetwork):
                stack.enter_context(module.frozen_weights_in_state())
        try:
            load_pretrained_model(source, network, ignore_init_mismatch=ignore_mismatch)
        except (RuntimeError, AttributeError) as error:
            fix = "to skip the layers that differ, set ignore_init_mismatch"
            raise UserError(f"config key init_param: {source} does not fit the model; {fix}") from error


def save_weights(network: Network, file: Path) -> None:
    """Store as safetensors all but the pretrained networks, which a pack holds in folders of their own."""
    pretrained = _pretrained_prefixes(network)
    own = {key: value.contiguous() for key, value in network.state_dict().items() if not key.startswith(pretrained)}
    save_file(own, file)


def _pretrained_prefixes(network: Network) -> tuple[str, ...]:
    return tuple(f"{name}." for name in network.pretrained_networks())
