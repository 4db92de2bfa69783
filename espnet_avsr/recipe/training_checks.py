"""What must hold of the training set: nothing held out is in it, its words are whole, and a lip reader gets lips."""

from pathlib import Path

from espnet_avsr.corpus.clip_names import original
from espnet_avsr.corpus.data_dir import data_dir_digest, read_data_dir
from espnet_avsr.corpus.lost_letters import lost_letters_in_data_dir
from espnet_avsr.corpus.sets import SETS, is_held_out
from espnet_avsr.corpus.utterance import Utterance
from espnet_avsr.io.digest import digest
from espnet_avsr.io.errors import UserError
from espnet_avsr.io.files import shown
from espnet_avsr.io.progress import counted
from espnet_avsr.io.tables import read_table, write_table
from espnet_avsr.recipe.plan import Plan
from espnet_avsr.recipe.step import say

_MIN_SHARE_WITH_A_FACE = 0.01  # fewer are the detector's mistakes


def barred_from_training(plan: Plan) -> dict[str, str]:
    """The utterances of the training set that stage 4 must leave out, each with the reason.

    Finding them reads all the stored sound, so the answer is kept beside stage 3's data dir.
    """
    work = plan.work
    folders = [top / name for top in (work.data, work.raw / "org") for name in plan.sets] + _unscored_test_sets(plan)
    key = digest([(folder.name, data_dir_digest(folder)) for folder in folders], plan.corpus.lang)
    if not (file := work.org(plan.train_set) / f".left_out_{key}").exists():
        write_table(file, _find_barred(plan))
    return read_table(file)


def is_copy_of_training_set(plan: Plan, name: str) -> bool:
    """Whether the user made the data dir `name` in order to score training data, so that it is not held out.

    It has the very ids of the training set, or some of them and a name that is not that of a dev or test set.
    """
    if not (training := plan.work.data / plan.run.train_set / "text").exists():
        return False
    own_ids = read_table(plan.work.data / name / "text").keys()
    training_ids = read_table(training).keys()
    if own_ids == training_ids:
        return True
    return own_ids <= training_ids and name != plan.run.valid_set and not is_held_out(name)


def require_faces(plan: Plan) -> None:
    """A model that reads lips would learn from sound alone, and its results would be reported as audio-visual."""
    if "video" not in plan.model.streams:
        return
    videos = sum(bool(u.source.picture) for u in _read(plan, plan.work.data / plan.train_set))
    with_face = sum(bool(u.source.picture) for u in _read(plan, plan.work.org(plan.train_set)))
    if not videos:
        say(f"{plan.train_set} has no video, so this model cannot learn to read lips")
    elif with_face <= _MIN_SHARE_WITH_A_FACE * videos:
        found = f"a face is found in only {with_face}" if with_face else "no face is found in any"
        raise UserError(
            f"this model reads lips, but {found} of the {counted(videos, 'video')} of {plan.train_set}:"
            " look at them with 'espnet-avsr roi', or train on sound with --asr_config train_audio_only.yaml"
        )


def _read(plan: Plan, folder: Path) -> list[Utterance]:
    return read_data_dir(folder, plan.work.root)


def _unscored_test_sets(plan: Plan) -> list[Path]:
    """The corpus's further held-out sets, such as test2. A later run may score them with the same model."""
    names = plan.work.corpus_record().facts().get("sets", ()) if plan.run.train_set == "train" else ()
    folders = [plan.work.data / name for name in names if name not in (*SETS, *plan.sets)]
    return [folder for folder in folders if (folder / "text").exists()]


def _find_barred(plan: Plan) -> dict[str, str]:
    from espnet_avsr.corpus.same_recordings import matches, overlapping, source_prints, stored_prints

    work = plan.work
    workers = plan.cluster or plan.run.nj
    listed = _read(plan, work.data / plan.train_set)
    stored = _read(plan, work.org(plan.train_set))
    training_prints = stored_prints(stored, workers)
    reasons = {}
    for folder in [*(work.data / name for name in plan.sets if name != plan.train_set), *_unscored_test_sets(plan)]:
        if is_copy_of_training_set(plan, folder.name):
            say(f"{shown(folder)} has the training set's own ids, so it is not held out: it shows the fit to train")
            continue
        held_out = _read(plan, folder)
        if folder.name in plan.sets:
            prints = stored_prints(_read(plan, work.org(folder.name)), workers, variants=True)
        else:
            prints = source_prints(held_out, workers)
        for key, other in (overlapping(listed, held_out) | matches(training_prints, prints)).items():
            reasons[original(key)] = f"it is the same recording as {other} in the held-out set {folder.name}"
    for key, error in lost_letters_in_data_dir(work.data / plan.train_set, listed, plan.corpus.lang).items():
        reasons[original(key)] = str(error)
    return {u.id: reasons[original(u.id)] for u in stored if original(u.id) in reasons}
