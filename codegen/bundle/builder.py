"""Checks generated firmware, and assembles the files and the manifest of its export."""

from dataclasses import dataclass, replace
from pathlib import Path

from ctgen.codegen.bundle.extras import render_extras
from ctgen.codegen.bundle.manifest import REFERENCE, Manifest, compute_digest, create_manifest
from ctgen.codegen.execution.emulator import build_for_core
from ctgen.codegen.execution.equivalence import Verification, build_trials, compare_builds
from ctgen.codegen.execution.runner import create_scratch_directory, write_files
from ctgen.codegen.execution.toolchain import Compiler
from ctgen.codegen.known_answer_tests import build_bench_test
from ctgen.codegen.plan import BuildPlan, Firmware
from ctgen.codegen.render import render_template
from ctgen.codegen.timing.budget import Budget
from ctgen.codegen.timing.profile import Profile, profile_image
from ctgen.common.errors import CheckFailed
from ctgen.common.progress import Progress
from ctgen.model.accuracy import AccuracyReference
from ctgen.model.store import encode_quantized_model


@dataclass(frozen=True, eq=False)
class Bundle:
    files: dict[str, bytes]
    manifest: Manifest

    def add_files(self, files: dict[str, bytes]) -> Bundle:
        """A copy with `files` added or replaced, and their hashes in its manifest."""
        merged = dict(sorted((self.files | files).items()))
        hashes = {name: compute_digest(content) for name, content in merged.items()}
        return Bundle(merged, replace(self.manifest, files=hashes))


def assemble_bundle(firmware: Firmware, budget: Budget, tolerance: float) -> Bundle:
    plan, sources = firmware.plan, tuple(sorted(name for name in firmware.files if name.endswith(".c")))
    bench_test = build_bench_test(plan)
    texts = firmware.files | render_extras(plan, sources, budget, bench_test)
    files = {name: text.encode() for name, text in texts.items()} | {
        REFERENCE: encode_quantized_model(plan.model)
    }
    manifest = create_manifest(
        plan,
        tolerance=tolerance,
        budget=budget,
        sources=sources,
        bench_checksum=bench_test.checksum,
        files={},
    )
    return Bundle({}, manifest).add_files(files)


def check_bundle(
    bundle: Bundle, firmware: Firmware, compiler: Compiler, reference: AccuracyReference, progress: Progress
) -> tuple[Bundle, Verification, Profile]:
    """Raises CheckFailed unless the C fits its budget, equals the integer reference and is accurate.

    The returned bundle has the stack bounds in its header and the accuracy in its manifest.
    """
    plan, manifest, header_name = firmware.plan, bundle.manifest, f"{firmware.plan.name}.h"
    with create_scratch_directory() as scratch:
        progress("profiling", 1, 3)
        sources = write_files(firmware.files, Path(scratch))
        image = build_for_core(plan, sources, compiler)
        profile = profile_image(plan, firmware.files[header_name], image, compiler, manifest.budget)
        profile.check_budget()
        # The stack macros are known only after the build, and no generated code uses them.
        header = _render_header(plan, compiler, profile)
        write_files({header_name: header}, Path(scratch))
        progress("verifying", 2, 3)
        trials = build_trials(plan, plan.task.encode_vectors(plan.model.source.vectors, plan.model.graph))
        equivalences, c_results = compare_builds(plan, sources, image, compiler, trials)
    accuracy = reference.measure_accuracy(c_results, plan.model.graph)
    if failure := accuracy.find_failure(manifest.tolerance):
        remedy = "use --weights 16" if plan.options.weight_bits < 16 else "train with more weight decay"
        raise CheckFailed(f"the C is not accurate enough: {failure}; {remedy}")
    checked = Bundle(bundle.files, replace(manifest, accuracy=accuracy)).add_files(
        {header_name: header.encode()}
    )
    return (
        checked,
        Verification(plan.name, plan.model_hash, manifest.generator, equivalences, accuracy),
        profile,
    )


def _render_header(plan: BuildPlan, compiler: Compiler, profile: Profile) -> str:
    """NAME.h with the proved stack sizes, and the toolchain that they hold for."""
    sizes, flags = profile.stack_bytes_by_function, " ".join(compiler.get_target_flags(plan.target))
    toolchain = f"Compiler, with any overriding flags: {compiler.description}. Flags: {flags}."
    group = toolchain, sizes | {f"{plan.name}_max": max(sizes.values())}
    return render_template(f"{plan.task.kind}/NAME.h.j2", plan, stack_size_groups=[group])
