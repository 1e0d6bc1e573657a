import functools
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import ctgen
from ctgen.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the third-party records, gas samples and cycle meter are not beside the checkout")
    return directory


@pytest.fixture(scope="session")
def tool():
    """Gives a system tool's path, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["ctgen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run_cli


@pytest.fixture(scope="session")
def builtin_export(tmp_path_factory):
    """Exports a built-in with default options, once. Tests must not change the directory."""
    return functools.cache(
        lambda name, target="cortex-m4": ctgen.export(name, tmp_path_factory.mktemp(name), target=target)
    )


def pytest_addoption(parser):
    parser.addoption("--refresh-expected", action="store_true", help="rewrite the checked-in generated C")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)
