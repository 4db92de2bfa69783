import pytest

from espnet_avsr.config.files import SHIPPED, load_config, overridden
from espnet_avsr.io.errors import UserError

PAPER = load_config(SHIPPED / "train_avsr.yaml")


def chain(value):
    """Fifty keys, each of whose values refers to the one before."""
    return "a0: &a0 {b: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {value.format(n)}\n" for n in range(50))


def test_aliases_work_and_the_limits_hold_for_overrides_too(tmp_path):
    (tmp_path / "mine.yaml").write_text("a: &a {b: 0}\nx: {y: &y {<<: *a, b: 1}}\nc: {<<: *y, d: 2}\n")
    assert load_config(tmp_path / "mine.yaml")["c"] == {"b": 1, "d": 2}
    for arguments in ("--a " + "[" * 5000, "--a_conf " + "b." * 5000 + "c=1"):
        with pytest.raises(UserError, match="nested more than 32 levels"):
            overridden({}, arguments, "--asr_args")


def test_values_are_read_as_people_mean_them(tmp_path):
    (tmp_path / "mine.yaml").write_text("a: [1e-4, 1.5E3, 1_0, 2024-01-02, 3e, '1e3']\nb: &b {c: 1}\nd: *b\n")
    config = load_config(tmp_path / "mine.yaml")
    assert config["a"] == [0.0001, 1500.0, 10, "2024-01-02", "3e", "1e3"]
    config["b"]["c"] = 2
    assert (config["d"], load_config(tmp_path / "mine.yaml")["b"]) == ({"c": 1}, {"c": 1})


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
        pytest.param("a: " + "[" * 100_000, "nested more than 32 levels", id="deep"),
        pytest.param(chain("[*a{0}]"), "nested more than 32 levels", id="deep through aliases"),
        pytest.param(chain("[*a{0}, *a{0}]"), "more than 10,000 values", id="aliases of aliases"),
        pytest.param(chain("{{<<: [*a{0}, *a{0}]}}"), "more than 10,000 values", id="merges of merges"),
        ("a: &a [*a]\n", "inside the value that it stands for"),
        ("a: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "mine.yaml")
