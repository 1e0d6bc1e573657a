"""export, verify and profile, on the built-ins and on a usual network and one ten times its size."""

import pytest

import ctgen
from tests.support import generate_model

MODELS = {
    "ct": lambda: "ct",
    "dga": lambda: "dga",
    "11,550 weights": lambda: generate_model((64, 100, 50, 3)),
    "116,000 weights": lambda: generate_model((200, 320, 160, 5)),
}


@pytest.mark.parametrize("name", MODELS)
def test_export(benchmark, name, tmp_path):
    assert benchmark.pedantic(ctgen.export, (MODELS[name](), tmp_path), {"rate": 100}, rounds=2).profile.fits


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("command", ["verify", "profile"])
def test_check_export(benchmark, name, command, tmp_path):
    exported = ctgen.export(MODELS[name](), tmp_path, rate=100)
    result = benchmark.pedantic(getattr(ctgen, command), (tmp_path,), rounds=1)
    if command == "verify":
        assert result.model_hash == exported.verification.model_hash
    else:
        assert result == exported.profile
