"""From a float model to C. Every command that needs C calls `compile_model`."""

from ctgen.codegen.kernel import KernelContext
from ctgen.codegen.memory import plan_memory
from ctgen.codegen.options import BuildOptions
from ctgen.codegen.plan import BuildPlan, Firmware, Variant, compute_model_hash
from ctgen.codegen.render import render_firmware
from ctgen.codegen.selection import PORTABLE_BACKEND, select_kernels
from ctgen.common.errors import InputError
from ctgen.model.model import Model, QuantizedModel, quantize_model
from ctgen.quantization.proof import prove_ranges


def compile_model(model: Model, options: BuildOptions) -> Firmware:
    """Runs the stages in order: quantize, prove ranges, select kernels, plan memory, render."""
    if not 1 <= options.channels <= model.task.max_channels:
        allowed = "1" if model.task.max_channels == 1 else f"1 to {model.task.max_channels}"
        raise InputError(f"--channels is {options.channels}; this model takes {allowed}")
    plan = plan_build(quantize_model(model, options.arithmetic), options)
    return Firmware(plan, render_firmware(plan))


def plan_build(model: QuantizedModel, options: BuildOptions) -> BuildPlan:
    """The stages between quantization and rendering, which `verify` repeats on an export's integer model."""
    proofs = prove_ranges(model.graph)
    context = KernelContext(model.graph, options.channels, model.task.optimize_size)
    portable, *tuned = (
        Variant(backend, plan_memory(model.graph, select_kernels(context, backend), options.channels))
        for backend in dict.fromkeys((PORTABLE_BACKEND, options.target.backend))
    )
    return BuildPlan(model, options, compute_model_hash(model, options), proofs, portable, tuple(tuned))
