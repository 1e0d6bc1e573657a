"""The trainer's `CostModel`: the only use of code generation in training and experiments."""

import re
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ctgen.api.export import export
from ctgen.codegen.execution.emulator import build_for_core
from ctgen.codegen.execution.runner import create_scratch_directory, write_files
from ctgen.codegen.execution.toolchain import find_cross_compiler
from ctgen.codegen.options import BuildOptions
from ctgen.codegen.pipeline import compile_model
from ctgen.codegen.targets import find_target
from ctgen.codegen.timing.budget import NUMBER, Budget, add_margin
from ctgen.codegen.timing.measure import measure_image
from ctgen.codegen.timing.profile import Profile
from ctgen.common.errors import CheckFailed, InputError
from ctgen.ir.activations import Activation
from ctgen.model.model import Model
from ctgen.model.results.experiments import Cost
from ctgen.tasks.task import Task
from ctgen.trainer.optimization.initializers import initialize_layers

BYTE_UNITS = {"": 1, "b": 1, "k": 1024, "kb": 1024, "kib": 1024, "m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20}


@dataclass(frozen=True)
class ExportOptions:
    target: str
    clock: str | float | None
    rate: str | float | None
    channels: int | None
    weights: int
    max_load: str | float | None
    wait_states: int | None
    multiplier_cycles: int
    cc: str | None


class BuildCosts:
    """Cycles and flash depend on a network's shape, so they are measured with random weights."""

    def __init__(self, task: Task, options: ExportOptions, max_flash: str | int | None) -> None:
        self._task, self._options = task, options
        target = find_target(options.target).with_multiplier(options.multiplier_cycles)
        channels = task.default_channels if options.channels is None else options.channels
        self._build_options = BuildOptions(target, "trial", channels, options.weights)
        self._compiler = find_cross_compiler(target, options.cc)
        self._budget = budget = Budget.from_target(target, task.default_rate).with_options(
            options.clock, options.rate, options.max_load, options.wait_states
        )
        self._measure_cached = cache(self._measure_shape)
        self.target_name = target.name
        self.max_cycles = int(budget.max_load * budget.period_cycles) if budget.is_enforced else None
        self.max_flash_bytes = None if max_flash is None else parse_byte_size(max_flash)
        # Saved searches are found by a digest of this text, so it is a stored format.
        arithmetic = {"w16a16": "wide", "w8a16": "packed", "w8a8": "narrow"}[self._build_options.arithmetic]
        self.cache_key = (
            f"({target.name!r}, {arithmetic!r}, {channels}, {options.cc!r}, "
            f"Budget(clock_hz={budget.clock_hz}, rate_hz={budget.rate_hz}, max_load={budget.max_load}, "
            f"wait_states={budget.wait_states}, judged={budget.is_enforced}), {self.max_flash_bytes})"
        ) + (f" x{options.multiplier_cycles}" if options.multiplier_cycles > 1 else "")

    def estimate_cost(self, hidden: tuple[int, ...], activation: Activation) -> Cost:
        return self._measure_cached(hidden, activation)

    def verify_export(self, model: Model) -> tuple[Cost, Profile]:
        with create_scratch_directory() as directory:
            profile = export(model, directory, **asdict(self._options)).profile
        if not (cost := self._build_cost(profile.budgeted_cycles, profile.flash_bytes)).fits:
            raise CheckFailed(f"it takes {profile.flash_bytes:,} bytes of flash, over --max-flash")
        return cost, profile

    def _measure_shape(self, hidden: tuple[int, ...], activation: Activation) -> Cost:
        task, rng = self._task, np.random.default_rng(0)
        layers = initialize_layers([task.feature_count, *hidden, task.output_count], activation, rng)
        inputs = task.generate_stress_inputs(rng, task.build_graph(layers))
        firmware = compile_model(
            Model.from_layers("trial", task, layers, calibration=inputs, vectors=inputs), self._build_options
        )
        with create_scratch_directory() as directory:
            image = build_for_core(
                firmware.plan, write_files(firmware.files, Path(directory)), self._compiler
            )
        measurement = measure_image(firmware.plan, image, self._budget.wait_states)
        return self._build_cost(add_margin(measurement.path.cycles_with_waits), measurement.flash_bytes)

    def _build_cost(self, cycles: int, flash_bytes: int) -> Cost:
        limits = (cycles, self.max_cycles), (flash_bytes, self.max_flash_bytes)
        fits = all(limit is None or used <= limit for used, limit in limits)
        return Cost(cycles, cycles / self._budget.period_cycles, flash_bytes, fits)


def parse_byte_size(size: str | int) -> int:
    match = re.fullmatch(NUMBER + r"([a-z]*)\s*", str(size).lower())
    if not match or match[2] not in BYTE_UNITS or not 1 <= float(match[1]) * BYTE_UNITS[match[2]] < 1 << 40:
        raise InputError(f"--max-flash {size!r} is not a size; write it like 8KB (of 1,024 bytes) or 6000")
    return int(float(match[1]) * BYTE_UNITS[match[2]])
