import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import pytest

from ctgen import CheckFailed, InputError
from ctgen.ir.limits import check_widths
from ctgen.model.results.experiments import Cost
from ctgen.trainer.experiments.search import Search, narrow_widths
from ctgen.trainer.experiments.space import (
    DGA_SPACE,
    LIMITS,
    Range,
    compute_hidden_widths,
    find_nearest_point,
    override_space,
)
from ctgen.trainer.experiments.storage import make_sqlite_url, open_study

SPACE = override_space(DGA_SPACE, {"activation": "relu", "depth": "1:2", "taper": 1})
SMALL_GRID = override_space(
    SPACE, {"width": "8,16,200", "learning_rate": 0.01, "l2": 0, "momentum": 0.9, "batch_size": 64}
)


def compute_cost(hidden, activation):
    return Cost(sum(hidden), sum(hidden) / 60, 0, sum(hidden) <= 60)


def compute_error(candidate):
    assert sum(candidate.hidden) <= 60, "trained a shape that is over the budget"
    return 1 / sum(candidate.hidden) + abs(candidate.settings["momentum"] - 0.9)


def run_search(path, trials, method="random", space=SPACE, error=compute_error):
    with open_study(make_sqlite_url(path), "test") as study:
        return Search(space, method, 0, error, compute_cost).run_trials(study, trials, None)


def list_points(result):
    return [repr(trial.overrides) for trial in result.trials]


@pytest.mark.parametrize("method", ["random", "bayesian", "grid"])
def test_a_resumed_search_adds_new_trials_within_the_budget(tmp_path, method):
    first, second = (run_search(tmp_path / "a?b #c.db", trials, method) for trials in (3, 6))
    assert [path.name for path in tmp_path.iterdir()] == ["a?b #c.db"]
    assert (second.resumed, second.trials[:3]) == (3, first.trials)
    assert len(set(list_points(second))) == 6
    for trial in second.trials:
        assert any(
            best.error <= trial.error and best.cost.cycles <= trial.cost.cycles for best in second.front
        )
    errors = [trial.error for trial in second.front]
    assert errors == sorted(errors, reverse=True) and second.front[-1] == second.ranked[0]


def test_a_grid_search_ends_when_exhausted(tmp_path):
    for _ in range(2):
        result = run_search(tmp_path / "s.db", 50, "grid", SMALL_GRID)
        assert sorted(trial.hidden for trial in result.trials) == [(8,), (8, 8), (16,), (16, 16)]
        assert result.rejected == 2


def test_a_trial_that_diverges_does_not_end_the_search(tmp_path):
    def raise_or_compute_error(candidate):
        if candidate.hidden == (16, 16):
            raise CheckFailed("training diverged")
        return compute_error(candidate)

    result = run_search(tmp_path / "s.db", 4, "grid", SMALL_GRID, raise_or_compute_error)
    assert [trial.failure for trial in result.trials if trial.error is None] == ["training diverged"]
    assert len(result.ranked) == 3


def test_a_search_survives_a_kill(tmp_path):
    child = subprocess.run([sys.executable, __file__, tmp_path / "s.db"], check=False)
    assert child.returncode == 9
    result = run_search(tmp_path / "s.db", 4, "grid", SMALL_GRID)
    assert result.resumed == 2
    assert len(set(list_points(result))) == 4


def test_widths_shrink_to_the_budget():
    widths = narrow_widths(SPACE, compute_cost)["width"]
    assert widths.low == 8 and 60 <= widths.high <= 70
    assert narrow_widths(SPACE | {"width": Range(8, 40)}, compute_cost)["width"] == Range(8, 40)


def test_no_point_of_any_space_is_past_the_limits_on_a_network():
    check_widths([256, *compute_hidden_widths({name: maximum for name, (_, maximum) in LIMITS.items()}), 32])


def test_the_first_trial_is_the_recipe():
    settings = {"activation": "tanh", "learning_rate": 0.01, "l2": 0, "momentum": 0.9, "batch_size": 512}
    point = find_nearest_point(DGA_SPACE, (50, 34), settings)
    assert (compute_hidden_widths(point), point["activation"], point["l2"]) == ((50, 34), "tanh", 1e-8)


@pytest.mark.parametrize(
    "change",
    [
        "size=3",
        "depth=0",
        "depth=1.5",
        "width=9:9",
        "l2=0:1",
        "l2=nan",
        "momentum=1",
        "activation=elu",
        "l2=",
    ],
)
def test_a_bad_range_is_refused(change):
    with pytest.raises(InputError, match="--vary"):
        override_space(DGA_SPACE, dict([change.split("=")]))


@pytest.mark.parametrize(
    "url",
    ["{}", "nosuchdb://me:{}@/x", "mysql+pymysql://me:{}@/x", "sqlite://me:{}@/", "nosuchdb://me:a@b:{}"],
)
def test_no_message_holds_the_password(monkeypatch, capsys, url):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    password = "open-sesame"
    with pytest.raises(InputError, match="--storage") as raised, open_study(url.format(password), "test"):
        pass
    assert password not in "".join([*traceback.format_exception(raised.value), *capsys.readouterr()])


def test_another_programs_file_is_left_as_it_was(tmp_path):
    (tmp_path / "notes.db").write_text("not a database" * 20)
    with closing(sqlite3.connect(tmp_path / "assets.db")) as database:
        database.execute("create table transformers (name)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            run_search(path, 1)
        assert path.read_bytes() == before


if __name__ == "__main__":
    from pathlib import Path

    errors = iter([0.5, 0.4])
    run_search(Path(sys.argv[1]), 4, "grid", SMALL_GRID, lambda candidate: next(errors, 0) or os._exit(9))
