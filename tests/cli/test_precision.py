"""The precision that is asked for reaches every predictor, and a long filter mentions int8."""

import itertools
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from toys import ABC, CLASSES, TAGGED, saved, toy, trained

import rnncli
import rnncli.cli.eval
from rnncli.nn.backend import installed_kernel
from rnncli.predictor import Predictor

ADVICE = "With --precision int8"
CALLS = {
    "score": lambda model, **given: model.score("abc", **given),
    "score_all": lambda model, **given: model.score_all(["abc", "b"], **given),
    "score_tokens": lambda model, **given: model.score_tokens("abc", **given),
    "score_words": lambda model, **given: model.score_words("abc", **given),
    "states": lambda model, **given: model.states("abc", **given),
    "evaluate": lambda model, **given: model.evaluate("abc.txt", **given),
    "score_table": lambda model, **given: model.score_table("rows.csv", "text", **given),
    "words": lambda model, **given: model.score_table("rows.csv", "text", per_word=True, **given),
    "evaluate_groups": lambda model, **given: model.evaluate_groups("rows.csv", "id", **given),
    "select": lambda model, **given: model.select("abc.txt", keep_best=1, **given),
    "sample": lambda model, **given: model.sample(length=3, **given),
    "samples": lambda model, **given: model.samples(length=3, beam=2, **given),
    "stream": lambda model, **given: list(model.stream(["a"], length=3, **given)),
    "next_tokens": lambda model, **given: model.next_tokens("a", **given),
    "correct": lambda model, **given: model.correct("abc", insert="a", **given),
    "label": lambda model, **given: model.label("韓信", **given),
    "label_table": lambda model, **given: model.label_table(
        "rows.csv", "id", field="text", **given
    ),
    "label_grades": lambda model, **given: model.evaluate("tags.tsv", **given),
}


@pytest.fixture(autouse=True)
def _files():
    Path("abc.txt").write_text(ABC, newline="\n")
    Path("rows.csv").write_text("id,text\n1,abc\n1,cab\n2,b\n", newline="\n")
    Path("tags.tsv").write_text(TAGGED, "utf-8", newline="\n")


@pytest.fixture
def used(monkeypatch):
    """The precision of each model that a predictor is given."""
    found, use = [], Predictor.use

    def note(self, model):
        found.append(model.precision)
        use(self, model)

    monkeypatch.setattr(Predictor, "use", note)
    return found


@pytest.mark.parametrize("precision", [None, "float32", "int8"])
@pytest.mark.parametrize(
    "command",
    [
        "eval abc.txt",
        "eval abc.txt --per-token",
        "eval abc.txt --per-line --against model.npz",
        "eval abc.txt --keep-best 1 --against model.npz",
        "sample --length 3",
        "sample --next 2",
        "correct abc.txt --insert a",
        "label abc.txt -m classes.npz",
    ],
)
def test_a_command_predicts_in_the_precision_of_its_flag(cli, used, command, precision):
    toy()
    trained(CLASSES, task="classify", format="tsv").save("classes.npz")
    used.clear()
    result = cli(*command.split(), *(["--precision", precision] if precision else []))
    assert result.code == 0, result.err
    assert set(used) == {precision or "float32"}


@pytest.mark.parametrize("name", CALLS)
def test_a_method_predicts_in_the_precision_of_its_keyword_or_else_of_the_model(used, name):
    data = (trained(TAGGED, task="tag") if name.startswith("label") else toy()).data
    for own, asked in itertools.product(["float32", "int8"], [None, "float32", "int8"]):
        model = rnncli.Model(replace(data, precision=own))
        used.clear()
        CALLS[name](model, precision=asked)
        assert set(used) == {asked or own}
        assert model.data.precision == own
    with pytest.raises(rnncli.RnncliError, match="must be one of float32, int8, not 'int4'"):
        CALLS[name](model, precision="int4")


def test_adapting_says_that_it_uses_float32(cli):
    toy()
    assert "always uses float32" in cli("eval", "abc.txt", "--adapt", "--precision", "int8").err
    assert "float32" not in cli("eval", "abc.txt", "--adapt").err


@pytest.fixture
def filtered(cli, monkeypatch):
    """Filter 20 equal files, or their text in a pipe, on a clock that moves when it is read."""
    if not installed_kernel():
        pytest.skip("The kernel is not installed.")
    monkeypatch.setenv("RNNCLI_BACKEND", "c")
    saved(trained(ABC))

    def run(seconds, *flags, piped=False):
        clock = SimpleNamespace(monotonic=iter(seconds).__next__)
        monkeypatch.setattr(rnncli.cli.eval, "time", clock)
        files = [] if piped else [f"{n}.txt" for n in range(20)]
        for name in files:
            Path(name).write_text(ABC, newline="\n")
        result = cli("eval", *files, "--keep-below", 99, *flags, stdin=ABC * 20)
        assert (result.code, result.out) == (0, ABC * 20)
        return result.err

    return run


def stopping_at(seconds):
    return itertools.chain([0], itertools.repeat(seconds))


def test_a_filter_mentions_int8_once_if_the_share_done_shows_that_it_will_be_long(filtered):
    assert filtered(stopping_at(10)).count(ADVICE) == 1  # 10 seconds for a twentieth
    assert filtered(itertools.count(0, 10)).count(ADVICE) == 1
    assert ADVICE not in filtered(itertools.count(0, 0.5))  # far less than a minute in all


def test_a_filter_of_a_pipe_mentions_int8_after_a_minute(filtered):
    assert ADVICE not in filtered(stopping_at(59), piped=True)
    assert filtered(stopping_at(61), piped=True).count(ADVICE) == 1


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_filter_does_not_mention_a_flag_that_was_given(filtered, precision):
    assert ADVICE not in filtered(stopping_at(100), "--precision", precision)


def test_a_filter_does_not_mention_int8_without_the_kernel(filtered, monkeypatch):
    monkeypatch.setenv("RNNCLI_BACKEND", "numpy")
    assert ADVICE not in filtered(stopping_at(100))
