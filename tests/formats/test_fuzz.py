"""A corrupt file is read or raises InputError. CTGEN_FUZZ sets the number of iterations."""

import contextlib
import io
import os
import random
import re
import zipfile

import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.formats.onnx import read_onnx
from ctgen.formats.records import read_record
from ctgen.tasks.ct.records.grid import build_grid
from ctgen.tasks.ct.records.nominal_frequency import select_nominal_frequency
from tests.formats.records.test_comtrade import TIMESTAMPS_ONLY, ComtradeFixture
from tests.formats.test_onnx import TORCH, TWO_CLASSES, build_onnx_model
from tests.formats.test_tables import build_workbook

pytestmark = pytest.mark.filterwarnings("error")

ITERATIONS = int(os.environ.get("CTGEN_FUZZ", "100"))
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e308",
    b"1e-300",
    b"nan",
    b"99999999999999999999",
    b'"',
    b",",
    b"\n",
    b"\xff\xfe",
    b"A",
]
WAVE = [(step / 1200, round(9 * np.sin(step / 4), 2)) for step in range(40)]


def corrupt_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(len(data) + 1)
        fields = list(re.finditer(rb"[^,\n]+", data))
        start, end = rng.choice(fields).span() if fields else (0, 0)
        data = rng.choice(
            [
                data[:offset],
                data[:offset] + data[offset + rng.randrange(60) :],
                data[:offset] + rng.randbytes(1) + data[offset + 1 :],
                data[:offset] + rng.randbytes(1) + data[offset + 1 :],
                data[:start] + rng.choice(TOKENS) + data[end:],
                data[:start] + rng.choice(TOKENS) + data[end:],
            ]
        )
    return data


def read_and_resample(path):
    record = read_record(path)
    assert (np.diff(record.times) > 0).all()
    grid = build_grid(record, 64, select_nominal_frequency(record)[0])
    assert not np.isinf(grid.resample_channel(record.channels[0])).any()


def build_pair(**options):
    return {
        "x.cfg": ComtradeFixture(**options).build_cfg().encode(),
        "x.dat": ComtradeFixture(**options).build_dat(),
    }


FILES = {
    "ascii": build_pair(),
    "binary": build_pair(data_format="BINARY", rates="2\n1200,100\n50,120"),
    "stamped": build_pair(data_format="FLOAT32", **TIMESTAMPS_ONLY),
    "cff": {"x.cff": b"--- file type: CFG ---\n%b--- file type: DAT ---\n%b" % tuple(build_pair().values())},
    "csv": {"x.csv": b'Title\n"time (s)",Ia\n' + b"".join(b"%f,%f\n" % row for row in WAVE)},
    "xlsx": {
        "x.xlsx": build_workbook(data={f"A{line}": row for line, row in enumerate([("t", "Ia"), *WAVE], 1)})
    },
    "torch": {"x.onnx": build_onnx_model(TORCH).SerializeToString()},
    "sklearn": {"x.onnx": build_onnx_model(TWO_CLASSES, outputs=[11, 7]).SerializeToString()},
}


@pytest.mark.parametrize("kind", FILES)
def test_corrupt_files(tmp_path, kind):
    rng, files = random.Random(kind), FILES[kind]
    path = tmp_path / next(iter(files))
    for _ in range(ITERATIONS):
        corrupted_name = rng.choice(list(files))
        for name, data in files.items():
            (tmp_path / name).write_bytes(corrupt_bytes(data, rng) if name == corrupted_name else data)
        with contextlib.suppress(InputError):
            (read_onnx if path.suffix == ".onnx" else read_and_resample)(path)


def test_corrupt_workbook_parts(tmp_path):
    rng = random.Random(0)
    with zipfile.ZipFile(io.BytesIO(FILES["xlsx"]["x.xlsx"])) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if name.startswith("xl/")}
    for _ in range(ITERATIONS):
        corrupted_name = rng.choice(
            ["xl/worksheets/sheet1.xml"] * 3 + ["xl/sharedStrings.xml", "xl/workbook.xml"]
        )
        start, end = rng.choice(
            list(re.finditer(rb'(?<=[">])[\w:.-]+(?=["<])', parts[corrupted_name]))
        ).span()
        with zipfile.ZipFile(tmp_path / "x.xlsx", "w") as archive:
            for name, data in parts.items():
                token = rng.choice([*TOKENS, b"4000000000", b"zzz999999", b"A0", b"A1:XFD1048576"])
                archive.writestr(name, data[:start] + token + data[end:] if name == corrupted_name else data)
        with contextlib.suppress(InputError):
            read_and_resample(tmp_path / "x.xlsx")
