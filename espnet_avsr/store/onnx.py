"""An ONNX export as a CTC model."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import read_text, shown, write_lines
from espnet_avsr.media.clip import Clip
from espnet_avsr.media.crop_file import Pixels
from espnet_avsr.search.ctc import AcousticModel
from espnet_avsr.search.interface import ModelInfo
from espnet_avsr.text.tokens import BPE_FILE, Tokenizer

VERSION = 1
GRAPH, FACTS = "model.onnx", "export.json"
SHORTEST_SOUND, FEWEST_FRAMES = 1600, 3  # that a graph takes


def write_facts(folder: Path, info: ModelInfo, tokens: Sequence[str], blank: int) -> None:
    stored = asdict(info)
    stored["hears"] = stored.pop("uses_audio")
    facts = {"format_version": VERSION, "profile": stored, "tokens": list(tokens), "blank": blank}
    write_lines(folder / FACTS, [json.dumps(facts, ensure_ascii=False, indent=2)])


def graph_inputs(clip: Clip, info: ModelInfo) -> dict[str, np.ndarray]:
    """One clip. Where a model takes both streams, one that is absent is a short blank, masked."""
    inputs = {}
    if info.uses_audio:
        inputs["speech"] = np.pad(clip.sound, (0, max(0, SHORTEST_SOUND - len(clip.sound))))[None]
    if pixels := info.pixels:
        frames = max(len(clip.face), FEWEST_FRAMES)
        inputs["video"] = np.zeros((1, frames, pixels.size, pixels.size, 1 if pixels.grey else 3), np.uint8)
        inputs["face"] = np.pad(clip.face, (0, frames - len(clip.face)))[None]
        if len(clip.lips):
            inputs["video"][0, : len(clip.lips)] = clip.lips
    return inputs


def load_onnx(folder: Path) -> AcousticModel:
    import onnxruntime

    try:
        facts = json.loads(read_text(folder / FACTS))
        if facts["format_version"] > VERSION:
            raise UserError(f"{shown(folder)} was exported by a later release: upgrade espnet-avsr")
        pixels = facts["profile"]["pixels"]
        facts["profile"]["uses_audio"] = facts["profile"].pop("hears")
        info = ModelInfo(**facts["profile"] | {"pixels": pixels and Pixels(**pixels)})
        session = onnxruntime.InferenceSession(folder / GRAPH, providers=["CPUExecutionProvider"])
    except UserError:
        raise
    except Exception:  # onnxruntime's errors share no base class
        raise UserError(f"{shown(folder)} is damaged: export the model again") from None

    def log_probs(clips: Sequence[Clip]) -> list[np.ndarray]:
        return [session.run(None, graph_inputs(clip, info))[0][0] for clip in clips]

    split = Tokenizer(folder).split if (folder / BPE_FILE).exists() else None
    return AcousticModel(info, facts["tokens"], facts["blank"], log_probs, split)
