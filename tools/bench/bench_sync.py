"""How often `corpus sync` is right on GRID, when a third of the clips have their sound moved by up to 400 ms."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from bench_setup import Row, data_folder

from espnet_avsr.corpus.offsets import fit_sync, measure_offsets
from espnet_avsr.corpus.store import store_clips
from espnet_avsr.curation.contents import open_corpus
from espnet_avsr.face.sync import TOLERANCE_MS, shifted
from espnet_avsr.media.sound import load_sound, save_sound
from espnet_avsr.runtime.parallel import cores


def measure(scratch: Path) -> Iterator[Row]:
    with open_corpus(data_folder() / "grid", None, cores()) as contents:
        stored, _, _ = store_clips(contents.utterances, scratch, 96, "en", cores())
    for name, step in (("whole frames", 40), ("any number of milliseconds", 1)):
        rng = np.random.default_rng(1)
        late = rng.integers(-400 // step, 400 // step + 1, len(stored)) * step * (rng.permutation(len(stored)) % 3 == 0)
        moved = []
        for number, (utterance, milliseconds) in enumerate(zip(stored, late, strict=True)):
            file = scratch / str(step) / f"{number}_moved.flac"
            save_sound(file, shifted(load_sound(utterance.source.sound or ""), -milliseconds))
            moved.append(replace(utterance, source=replace(utterance.source, sound=str(file))))
        offsets = list(measure_offsets(moved, partial(fit_sync, moved, cores()), cores()).values())
        right = np.mean(np.abs([offset.milliseconds for offset in offsets] - late) <= TOLERANCE_MS)
        yield Row(f"within 40 ms, moved by {name}", f"{right:.1%} of {len(stored)}", "98%", bool(right >= 0.98))
        acted = np.array([offset.is_fault for offset in offsets])
        far, unmoved = acted[np.abs(late) > 80].mean(), acted[late == 0].mean()
        yield Row("… corrected by the recipe", f"{far:.1%} of those moved over 80 ms; {unmoved:.1%} of the unmoved")
