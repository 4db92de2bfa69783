"""Starting a network from a model that was trained earlier, whatever its token list."""

from dataclasses import dataclass

import torch

from espnet_avsr.io.errors import UserError
from espnet_avsr.models.contract import TrainableModel
from espnet_avsr.nn.ctc_head_file import shared_rows
from espnet_avsr.nn.network import Network


@dataclass(frozen=True)
class Transferred:
    """Counts of the tensors that training will change."""

    taken: int
    total: int


@torch.no_grad()
def start_from(network: Network, source: TrainableModel) -> Transferred:
    """Take every weight of the same name and shape. Of a layer with a row for each token, take the shared tokens."""
    earlier = source.network
    # A state dict would lack the frozen weights.
    theirs = dict(earlier.named_parameters()) | dict(earlier.named_buffers())
    ours = dict(network.named_parameters()) | dict(network.named_buffers())
    new_rows, old_rows = shared_rows(network.token_list, earlier.token_list)
    taken = {}
    for name, own in ours.items():
        if (other := theirs.get(name)) is None or other.shape[1:] != own.shape[1:]:
            continue
        if any(part in name for part in network.token_layers):
            taken[name] = own.clone()
            taken[name][new_rows] = other[old_rows]
        elif other.shape == own.shape:
            taken[name] = other
    trained = [name for name, weight in network.named_parameters() if weight.requires_grad]
    if taken.keys().isdisjoint(trained):
        raise UserError(f"{source.name} shares no weight with this config's model: leave out --asr_config")
    network.load_state_dict(taken, strict=False)
    return Transferred(len(taken.keys() & trained), len(trained))
