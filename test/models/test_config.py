import pytest

from espnet_avsr.config.files import SHIPPED, load_config, overridden
from espnet_avsr.io.errors import UserError

PAPER = load_config(SHIPPED / "train_avsr.yaml")


def test_a_config_inherits_and_overrides(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(b"\xef\xbb\xbfbase: conf/train_avsr.yaml\r\noptim_conf: {lr: 1e-3}\r\n")
    assert load_config(tmp_path / "mine.yaml") == {**PAPER, "optim_conf": {"lr": 0.001, "fused": True}}


def test_a_shipped_config_can_be_copied_elsewhere(tmp_path):
    (tmp_path / "mine.yaml").write_bytes((SHIPPED / "tuning/train_small.yaml").read_bytes())
    assert load_config(tmp_path / "mine.yaml") == load_config(SHIPPED / "tuning/train_small.yaml")


@pytest.mark.parametrize(
    ("arguments", "key", "expected"),
    [
        ("--max_epoch 3", "max_epoch", 3),
        ("--max-epoch=3", "max_epoch", 3),
        ("--optim_conf lr=1e-3 eps=0.1", "optim_conf", {"lr": 0.001, "eps": 0.1, "fused": True}),
        ("--optim_conf '{eps: 0.1}'", "optim_conf", {"lr": 1e-4, "eps": 0.1, "fused": True}),
        ("--optim_conf.lr 2", "optim_conf", {"lr": 2, "fused": True}),
        ("--scheduler none", "scheduler_conf", None),
        ("--freeze_param decoder", "freeze_param", ["decoder"]),
        ("--best_model_criterion valid loss min", "best_model_criterion", [["valid", "loss", "min"]]),
        (
            "--frontend_conf audio.type=log_mel video=null",
            "frontend_conf",
            {"audio": {"type": "log_mel"}, "video": None},
        ),
    ],
)
def test_overrides(arguments, key, expected):
    assert overridden(PAPER, arguments, "--asr_args").get(key) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2\n", "mine.yaml:2.*duplicate"),
        ("a:\n\tb: 1\n", "mine.yaml:2"),
        ("- a\n", "not a config"),
        ("base: mine.yaml\n", "itself"),
        ("base: train_smal.yaml\n", "did you mean train_small.yaml"),
        ("a: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "mine.yaml")
