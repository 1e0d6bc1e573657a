"""The experiment class of each task kind."""

from typing import Any

from ctgen.trainer.data_source import DataSource
from ctgen.trainer.experiments.ct.experiment import CtExperiment
from ctgen.trainer.experiments.dga.experiment import DgaExperiment
from ctgen.trainer.experiments.experiment import Experiment
from ctgen.trainer.optimization.config import check_choice

EXPERIMENTS: dict[str, type[Experiment[Any]]] = {"ct": CtExperiment, "dga": DgaExperiment}


def create_experiment(kind: str, source: DataSource, seed: int) -> Experiment[Any]:
    check_choice("model kind", kind, EXPERIMENTS)
    return EXPERIMENTS[kind](source, seed)
