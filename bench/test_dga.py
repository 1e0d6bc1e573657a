"""The dissolved-gas model: the speed of `diagnose`, accuracy on other splits, and the paper's Table 11."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from bench.paths import GAS_SAMPLES, TABLE_11
from ctgen.api.diagnose import diagnose
from ctgen.api.gas_samples import gas_samples
from ctgen.model.model import quantize_model
from ctgen.tasks.dga.classical import apply_classical_methods
from ctgen.tasks.dga.faults import PAPER_CLASSES
from ctgen.tasks.dga.front_end import convert_to_tenths
from ctgen.tasks.dga.gases import Gas
from ctgen.trainer.dga.config import RECIPES
from ctgen.trainer.dga.scoring import cross_validate, match_classical_labels
from ctgen.trainer.dga.synthetic import sample_gases
from ctgen.trainer.dga.training import train_classifier

SEEDS = range(3)
requires_gas_samples = pytest.mark.skipif(
    not GAS_SAMPLES.exists(), reason="the public gas samples are not beside the checkout"
)


def write_table(directory, form, row_count):
    gases = pl.DataFrame(sample_gases(row_count, np.random.default_rng(1)) / 10, [gas.name for gas in Gas])
    table = gases.with_row_index("sample").with_columns(pl.format("TX-{}", "sample").alias("sample"))
    path = directory / f"gases.{'xlsx' if form == 'xlsx' else 'csv'}"
    if form == "xlsx":
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate([table.columns, *table.rows()]):
                sheet.write_row(index, 0, row)
    elif form == "long-form":
        table.unpivot(index="sample", variable_name="gas").sort("sample").write_csv(path)
    else:
        table.write_csv(path)
    return path


@pytest.mark.parametrize(
    ("form", "row_count"),
    [("csv", 10), ("csv", 100_000), ("csv", 1_000_000), ("xlsx", 100_000), ("long-form", 100_000)],
)
def test_diagnose_command(benchmark, tmp_path, form, row_count):
    table = write_table(tmp_path, form, row_count)
    command = [sys.executable, "-m", "ctgen", "diagnose", table, "-o", tmp_path / "out.csv"]

    def run_command():
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        return usage

    usage = benchmark.pedantic(run_command, rounds=2, warmup_rounds=1)
    print(
        f"\n{form}, {row_count:,}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss >> 10} MB"
    )


def test_diagnose_one_sample_in_python(benchmark):
    result = benchmark(diagnose, {"h2": 179, "ch4": 306, "c2h6": 73, "c2h4": 579, "c2h2": 0})
    assert result.counts == {"T3": 1}


@requires_gas_samples
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_other_splits(benchmark, seed):
    """How far the built-in's score, which is for seed 0, depends on the split."""
    scored = benchmark.pedantic(
        cross_validate, (gas_samples(GAS_SAMPLES).samples, RECIPES["default"], 5, seed)
    )
    print(f"\nseed {seed}: {scored.overall.network:.1%}, calibration error {scored.calibration_error:.3f}")


@requires_gas_samples
@pytest.mark.parametrize("method", [*RECIPES, "rogers"])
def test_table_11(benchmark, method):
    """Trained without the rows that are near the table's, and scored in the paper's five classes."""
    training_samples = gas_samples(GAS_SAMPLES, leave_out="near_table11").samples
    table = gas_samples(TABLE_11).samples

    def count_correct(seed):
        if method == "rogers":
            predictions = apply_classical_methods(table.ppm)[method]
        else:
            model = train_classifier(training_samples, RECIPES[method], seed).model
            predictions = np.array(model.task.class_names)[
                quantize_model(model).run(convert_to_tenths(table.ppm))["network"]
            ]
        return int(match_classical_labels(predictions, table.labels, PAPER_CLASSES).sum())

    correct_counts = benchmark.pedantic(lambda: [count_correct(seed) for seed in SEEDS])
    accuracy = np.mean(correct_counts) / len(table)
    print(f"\n{method}: {correct_counts} of {len(table)} correct by seed, mean {accuracy:.1%}")
