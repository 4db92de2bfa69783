"""Starting and ending quickly. For a short file, importing the libraries takes longer than recognising it."""

import atexit
import gc
import sys
from importlib import import_module

# Importing torch makes a million objects that all stay. By default the collector looks at them every 700.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_ESPNET_HELPERS = "espnet2.legacy.nets.pytorch_backend.nets_utils"


def relax_garbage_collector() -> None:
    """For the command only: a library should leave this to its program."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the last collections would take half a second, to free what the exit frees anyway


def import_espnet_without_compiler() -> None:
    """ESPnet marks one helper with `torch.compiler.disable`, which imports all of torch's compiler and takes a second.

    Decoding compiles nothing, so for it the mark is left off.
    """
    import torch

    if "torch._dynamo" in sys.modules:
        return
    mark = torch.compiler.disable
    torch.compiler.disable = lambda function: function  # type: ignore[assignment, misc]
    try:
        import_module(_ESPNET_HELPERS)
    finally:
        torch.compiler.disable = mark
