import re

import numpy as np
import pytest

import ctgen
from ctgen.tasks.dga.classical import apply_classical_methods


@pytest.fixture(scope="session")
def gases(tmp_path_factory):
    """Synthetic samples, labelled by Duval's triangle."""
    ppm = np.random.default_rng(0).lognormal([5, 5, 4, 4, 2], 1.3, (260, 5)).round(1)
    zones = apply_classical_methods(ppm)["duval_triangle"]
    rows = [",".join(map(str, [*row, zone])) for row, zone in zip(ppm, zones, strict=True) if zone != "DT"]
    path = tmp_path_factory.mktemp("gases") / "synthetic.csv"
    path.write_text("\n".join(["h2,ch4,c2h6,c2h4,c2h2,fault", *rows]))
    return path


@pytest.fixture(scope="session")
def events(tmp_path_factory):
    return ctgen.simulate(
        tmp_path_factory.mktemp("events") / "events.npz", events=48, seed=5, kinds=["fault"]
    ).output


@pytest.fixture
def pictures():
    """Counts a page's pictures, and checks that it needs no other file."""

    def count_pictures(path):
        sources = re.findall(r'(?:src|href)="([^"]{0,22})', path.read_text(encoding="utf-8"))
        assert set(sources) == {"data:image/png;base64,"}
        return len(sources)

    return count_pictures
