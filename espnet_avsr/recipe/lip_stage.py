"""Stage 11 of a model with added lips: the experiments that train its parts, and the config that joins them."""

import shutil
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import atomic_file, atomic_folder, write_lines
from espnet_avsr.models.contract import Model, ModelFacts, TrainableModel
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import say
from espnet_avsr.store.folder import PRETRAINED
from espnet_avsr.store.loader import load_model, load_stored
from espnet_avsr.text.tokens import BPE_FILE, TOKENS_FILE

if TYPE_CHECKING:
    from torch import Tensor

    from espnet_avsr.train.training import Training

_FIRST_WEIGHTS = "first_weights.pt"


@dataclass
class _PartPlan(Plan):
    """The same run with another training config. A part is an ordinary experiment, which other runs can share."""

    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def config_file(self) -> Path:
        return Path(f"{self.name}_{self.settings.get('max_epoch')}_epochs")

    def read_config(self) -> dict[str, Any]:
        return deepcopy(self.settings)


def part_plans(plan: Plan) -> dict[str, Plan]:
    """The experiments that must be trained before the plan's own, by their names: "base" and "lip_reader"."""
    if not (parts := plan.lip_parts):
        return {}
    run = replace(plan.run, asr_tag=None, asr_exp=None, pretrained_model=None, inference_asr_model=None)
    return {
        name: _PartPlan(plan.work, plan.corpus, plan.dump, run, plan.cluster, name=name, settings=settings)
        for name, settings in (("base", parts.base_training), ("lip_reader", parts.reader_training))
        if settings
    }


def check_parts(plan: Plan) -> None:
    """Find a mistake in a part's config, or a base that cannot take the adapter, before any long stage."""
    for name, part in part_plans(plan).items():
        try:
            trained = part.training.trained_parameters
        except UserError as error:
            raise UserError(f"in {name}_conf: {error}") from None
        say(f"first the {name.replace('_', ' ')}, with {trained / 1e6:.1f} M trained parameters")
    if plan.lip_parts and plan.lip_parts.base_name and plan.model.has_ctc:
        try:
            load_model(plan.lip_parts.base_name, plan.corpus.lang).wav2vec2_ctc()
        except UserError as error:
            raise UserError(f"{error}; a base with no CTC head needs tune_base: whole or lora") from None


def join_parts(plan: Plan, facts: ModelFacts) -> tuple["Training", ModelFacts]:
    """The training that starts from the finished parts, and `facts` with what the model takes over from its base."""
    import torch

    from espnet_avsr.train.training import Training

    assert plan.lip_parts
    trained = {name: part.asr_dir for name, part in part_plans(plan).items()}
    base = load_model(trained.get("base") or str(plan.lip_parts.base_name), plan.corpus.lang)
    config = deepcopy(plan.config)
    weights: dict[str, Tensor] = {}
    if plan.model.has_ctc:
        facts = _take_ctc_base(plan, base, config, weights, facts)
    else:
        facts = _take_whisper_base(plan, base, config, facts)
    if reader := trained.get("lip_reader") or plan.lip_parts.reader_model:
        branch = load_stored(reader).network.video
        assert branch
        tensors = dict(branch.named_parameters()) | dict(branch.named_buffers())
        weights |= {f"frontend.video.{name}": tensors[name].detach() for name in tensors}
    with atomic_file(plan.asr_dir / _FIRST_WEIGHTS) as partial:
        torch.save(weights, partial)
    config["init_param"] = [str(plan.asr_dir / _FIRST_WEIGHTS), *(config.get("init_param") or [])]
    return Training(config, plan.run.ngpu, plan.run.pretrained_model), facts


def _take_whisper_base(plan: Plan, base: Model, config: dict[str, Any], facts: ModelFacts) -> ModelFacts:
    audio = config["frontend_conf"]["audio"]
    if base.folder and isinstance(base, TrainableModel):  # one of our own keeps its window
        folder = _network_folder(plan, "audio")
        if not folder.exists():
            with atomic_folder(folder) as partial:
                base.save_pretrained("audio", partial)
        audio |= {**base.config["frontend_conf"]["audio"], "name": str(folder)}
    elif audio.get("window") == "training":
        return facts
    return replace(facts, longest=base.info.longest)


def _take_ctc_base(
    plan: Plan, base: Model, config: dict[str, Any], weights: dict[str, "Tensor"], facts: ModelFacts
) -> ModelFacts:
    """The model keeps its base's tokens. Changes `config`, and adds the head to `weights`."""
    parts = base.wav2vec2_ctc()
    encoders = []
    for number, encoder in enumerate(parts.encoders):
        folder = _network_folder(plan, number)
        if not folder.exists():
            with atomic_folder(folder) as partial:
                encoder.save_pretrained(partial)
        encoders.append({"name": str(folder), "frozen_layers": None})
    if len(encoders) == 1:
        config["frontend_conf"]["audio"] = {"type": "wav2vec2", **encoders[0]}
    else:
        config["frontend_conf"]["audio"] = {"type": "dual_wav2vec2", "first": encoders[0], "second": encoders[1]}
    config["model_conf"] = {**(config.get("model_conf") or {}), "input_floor": parts.input_floor}
    weights |= {f"base.head.{name}": weight.detach() for name, weight in parts.head.named_parameters()}
    write_lines(plan.asr_dir / TOKENS_FILE, parts.tokens)
    facts = replace(facts, token_list=list(parts.tokens), token_type="char", bpemodel=None, longest=base.info.longest)
    bpe_model = plan.asr_dir / BPE_FILE
    bpe_model.unlink(missing_ok=True)
    if base.folder and (base.folder / BPE_FILE).exists():
        shutil.copyfile(base.folder / BPE_FILE, bpe_model)
        facts = replace(facts, token_type="bpe", bpemodel=str(bpe_model))
    return facts


def _network_folder(plan: Plan, key: object) -> Path:
    """Where the model keeps its own copy of a pretrained network of the base."""
    return plan.work.exp / PRETRAINED / digest("base", plan.model_identity(), key)
