"""The DGA paper's experiments, with its four ratios and five classes, on public samples."""

import tempfile
from pathlib import Path

from bench.papers.printing import format_percent, print_table
from bench.paths import TABLE_11
from ctgen.api.compare import compare
from ctgen.api.evaluate import evaluate
from ctgen.api.gas_samples import gas_samples
from ctgen.api.train_dga import train_dga
from ctgen.api.tune import tune
from ctgen.common.progress import Progress
from ctgen.tasks.dga.faults import PAPER_CLASSES
from ctgen.trainer.dga.config import RECIPES
from ctgen.trainer.experiments.comparison import compare_classifiers, create_config_spec
from ctgen.trainer.experiments.dataset import LoadedData
from ctgen.trainer.experiments.dga.dataset import DgaDataset

FOLDS, TRIALS = 5, 30

TABLE_5 = {
    "fine tree": (78, 12.0),
    "medium tree": (78, 12.0),
    "coarse tree": (67.4, 5.0),
    "quadratic SVM": (77.7, 60.3),
    "cubic SVM": (80.9, 58.0),
    "fine Gaussian SVM": (81.1, 65.8),
    "medium Gaussian SVM": (80.6, 65.0),
    "coarse Gaussian SVM": (72.0, 76.1),
    "fine k-NN": (80.3, 28.9),
    "medium k-NN": (77.4, 28.9),
    "cubic k-NN": (76.9, 28.9),
    "weighted k-NN": (81.4, 29.0),
    "narrow network": (81.4, 6.1),
    "medium network": (82.9, 7.3),
    "wide network": (81.1, 13.3),
    "bilayered network": (82.0, 7.9),
    "trilayered network": (81.7, 9.7),
    "kernel naive Bayes": (70.0, 92.4),
}
TABLE_6 = {
    ((240,), "sigmoid"): 75.0,
    ((200, 100), "tanh"): 80.1,
    ((300, 200), "relu"): 80.2,
    ((100,), "relu"): 80.2,
    ((100, 50), "tanh"): 80.9,
}
TABLE_8 = {
    "random": (82, 85, 0.001),
    "bayesian": (82.86, 83.1, 2e-5),
    "grid": (84.57, 86, 2e-5),
    "manual": (80.9, 85, 0.01),
}
TABLE_10 = {"Adam": (90.4, 90.7), "SGDM": (82, 81.4), "RMSprop": (86, 83.3)}
SHAPE = {"depth": 2, "width": 100, "taper": 0.5, "activation": "tanh"}
MANUAL = {"l2": 0.01, "learning_rate": 0.001, "momentum": 0.9, "batch_size": 64}


def print_tables(table: Path, jobs: int, progress: Progress) -> None:
    compared = compare("dga", data=table, recipe="paper", folds=FOLDS, jobs=jobs, progress=progress)
    classifiers = {item.name: item for item in compared.classifiers}
    rows = [
        [
            name,
            accuracy,
            format_percent(1 - item.error),
            size,
            f"{item.size_bytes / 1000:.1f}",
            f"{item.training_seconds:.3f}",
        ]
        for name, (accuracy, size) in TABLE_5.items()
        for item in [classifiers[name]]
    ]
    header = ["", "paper, %", "ours, %", "paper, kB", "ours, kB", "our training, s"]
    print_table("DGA Table 5: classifiers", header, rows)
    _print_shapes(table, jobs, progress)
    with tempfile.TemporaryDirectory() as directory:
        _print_searches(table, Path(directory), progress)
        rows = [
            [name, *paper, format_percent(1 - classifiers[f"100-50 tanh, {name}"].error)]
            for name, paper in TABLE_10.items()
        ]
        print_table("DGA Table 10: optimizers, %", ["", "paper, validation", "paper, test", "ours"], rows)
        _print_table_11(table, Path(directory), progress)


def _print_shapes(table: Path, jobs: int, progress: Progress) -> None:
    specs = [
        create_config_spec(
            f"{'-'.join(map(str, hidden))} {activation}",
            RECIPES["paper"].apply_overrides(
                hidden=hidden, activation=activation, optimiser="scg", epochs=200
            ),
        )
        for hidden, activation in TABLE_6
    ]
    data = LoadedData(DgaDataset(gas_samples(table).samples, PAPER_CLASSES), "", {})
    errors = {
        item.name: item.error
        for item in compare_classifiers(data, specs, FOLDS, 0, jobs, progress).classifiers
    }
    rows = [
        [spec.name, paper, format_percent(1 - errors[spec.name])]
        for spec, paper in zip(specs, TABLE_6.values(), strict=True)
    ]
    print_table("DGA Table 6: networks, %", ["hidden layers", "paper", "ours"], rows)


def _print_searches(table: Path, directory: Path, progress: Progress) -> None:
    rows = []
    for method, paper in TABLE_8.items():
        options = {"method": method, "trials": TRIALS, "vary": SHAPE | {"l2": "1e-5:0.1"}}
        if method == "manual":
            options = {"trials": 1, "vary": SHAPE | MANUAL}
        result = tune(
            "dga", directory / "tuned.ctgen", data=table, recipe="paper", progress=progress, **options
        )
        validation, test = (
            format_percent(1 - result.winner.error),
            format_percent(result.evaluation.integer.accuracy.value),
        )
        rows.append(
            [
                method,
                " / ".join(map(str, paper)),
                f"{validation} / {test} / {result.winner.settings['l2']:.1g}",
            ]
        )
    print_table("DGA Table 8: searches (validation % / test % / L2)", ["", "paper", "ours"], rows)


def _print_table_11(table: Path, directory: Path, progress: Progress) -> None:
    model = directory / "paper.ctgen"
    train_dga(table, model, recipe="paper", folds=0, leave_out="near_table11", progress=progress)
    evaluation = evaluate(model, data=TABLE_11)
    network = evaluation.integer.accuracy
    rows = [
        ["Rogers ratios", 63.3, format_percent(evaluation.dga.classical["Rogers, four ratios"].value)],
        [
            "100-50 tanh network",
            90,
            "{} ({} to {})".format(*map(format_percent, (network.value, network.low, network.high))),
        ],
    ]
    print_table("DGA Table 11: accuracy on its 60 samples, %", ["", "paper", "ours"], rows)
