"""Sharing the cores with other programs."""

import os

from espnet_avsr.runtime.parallel import cores

# After each parallel operation, an OpenMP thread checks this often for the next one before it sleeps. With the
# default of 300,000 it holds its core for milliseconds. Beside a busy process, it then keeps that core from the very
# thread that it waits for.
_SPIN_COUNT = 3000


def limit_spinning() -> None:
    """Must be called before torch is imported. The user's own settings are left as they are."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_SPIN_COUNT))


def compute_threads() -> int:
    """For a library that does not read OMP_NUM_THREADS itself, as torch does."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) > 0 else cores()
