"""Finding the mistakes in a run's configs at its start, and not after hours of cropping."""

from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.recipe import lm_stages, train_stages
from espnet_avsr.recipe.crop_size import input_size
from espnet_avsr.recipe.held_out import HeldOut
from espnet_avsr.recipe.lip_stage import check_parts
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import say, stamp_of
from espnet_avsr.runtime.device import choose_device, describe_device
from espnet_avsr.search.options import SearchOptions

_MAX_PARAMETERS_FOR_A_CPU = 50e6


def check_configs(plan: Plan, wanted: list[int]) -> None:
    """`wanted` are the stages that will run. If they train a model, this also says what it is."""
    will_train = bool({10, 11} & set(wanted)) and not train_stages.is_trained(plan)
    if 12 in wanted:
        _check_decoding(plan, will_train)
    if 14 in wanted and not plan.uses_train_set:
        raise UserError("stage 14 describes the training set in the pack: run it with the options that trained it")
    if will_train:
        _check_training(plan, trains_lm=plan.run.use_lm and 7 in wanted)


def _check_training(plan: Plan, trains_lm: bool) -> None:
    if not plan.run.scheduler and plan.run.ngpu is None:
        choose_device(plan.run.device)
    if trains_lm:
        from espnet_avsr.train.lm_training import LmTraining

        LmTraining(lm_stages.lm_config(plan), plan.run.ngpu)
    print(f"Training {shown(plan.config_file)} on {describe_device(plan.run.ngpu)}", flush=True)
    check_parts(plan)
    training = plan.training  # may download pretrained weights
    facts = [f"{training.parameters / 1e6:.1f} M parameters, {training.trained_parameters / 1e6:.1f} M of them trained"]
    if training.bf16:
        facts.append("in bf16")
    if training.gpus > 1:
        facts.append(f"on {training.gpus} of the GPUs")
    say(", ".join(facts))
    if transferred := training.transferred:
        say(f"{transferred.taken} of its {transferred.total} trained tensors start from --pretrained_model")
    if (size := input_size(plan)) > plan.dump.roi_size:
        say(f"It enlarges the {plan.dump.roi_size} px crops; --stage 3 --roi_size {size} stores sharper ones.")
    if not training.gpus and training.parameters > _MAX_PARAMETERS_FOR_A_CPU:
        say("That is very slow without a GPU; --asr_config conf/tuning/train_small.yaml suits a CPU.")


def _check_decoding(plan: Plan, will_train: bool) -> None:
    if (plan.run.lm or plan.run.lexicon) and not plan.searches_words:
        raise UserError("--lm and --lexicon need the ngram search: give --inference_config conf/decode_ngram.yaml")
    if will_train or (plan.downloaded and not stamp_of(plan.asr_dir)):  # otherwise stage 12 comes at once
        SearchOptions.of(plan.search)
    search = plan.search.get("search", "joint")
    for option, is_used in (("use_lm", search == "joint"), ("use_ngram", search == "ngram" and not plan.run.lm)):
        if getattr(plan.run, option) and not is_used:
            print(f"The language model of --{option} is not used in this run's search; --inference_config chooses it")
    for name in plan.run.test_sets:
        test_set = HeldOut(plan, name)
        test_set.recordings("reverb")
        test_set.refuse_training_noise(set(plan.setup.noise_digests) if will_train else set())
