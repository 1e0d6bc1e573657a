"""Measures the tables and the chart of docs/performance.md, and writes them there.

python -m bench.performance [--host]
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure

from bench.paths import ROOT, SHARED
from bench.performance import cycles, networks
from bench.performance.cycles import Measurement
from bench.performance.networks import RECORDED_CYCLES, STANDARD, Network
from ctgen.api.export import export
from ctgen.codegen.targets import TARGETS
from ctgen.formats.tflite.builder import build_tflite_file
from ctgen.formats.tflite.interpreter import load_tflite_function

PAGE = ROOT / "docs" / "performance.md"
S8 = "CMSIS-NN s8, tuned"
# Each export's target, weight bits and channels, and its peer.
EXPORTS = {
    "M4, 8-bit": (("cortex-m4", 8, 1), S8),
    "M4, 8-bit, 3 channels": (("cortex-m4", 8, 3), S8),
    "M4, 16-bit": (("cortex-m4", 16, 1), "CMSIS-NN s16"),
    "M0+, 8-bit": (("cortex-m0plus", 8, 1), "CMSIS-NN s8, Cortex-M0+"),
}
Results = dict[str, dict[Network, Measurement]]


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def format_speedup(results: Results, name: str, subset: Iterable[Network], peer: str | None = None) -> str:
    (_, _, channels), default_peer = EXPORTS[name]
    ratios = [
        channels * network.get_peer_cycles(peer or default_peer) / results[name][network].cycles
        for network in subset
    ]
    return f"{geometric_mean(ratios):.2f}x"


def compute_s8_error(network: Network) -> float:
    """The error of CMSIS-NN's int8 arithmetic, with the weights and scales of ctgen's TFLite quantizer."""
    content = build_tflite_file(network.model.layers, False, network.inputs, "int8")
    return network.compute_max_error(load_tflite_function(content)(network.inputs))


def format_speedup_table(results: Results, standard: list[Network], others: list[Network]) -> str:
    rows = [
        [
            name,
            peer,
            *(format_speedup(results, name, subset) for subset in (standard, others, standard + others)),
            format_speedup(results, name, standard, "CMSIS 5.9 q15_opt") if name.startswith("M4") else "",
        ]
        for name, (_, peer) in EXPORTS.items()
    ]
    table = format_table(["Export", "Against", "A, B, C", "Other shapes", "All", "Against q15_opt"], rows)
    cycle_count = results["M4, 8-bit"][standard[-1]].cycles_at_five_wait_states
    speedup = networks.RECORDED_S8_C_AT_FIVE_WAIT_STATES / cycle_count
    return f"{table}\n\nAt five wait states, the first row is {speedup:.2f}x on network C."


def format_error_table(results: Results, standard: list[Network], others: list[Network]) -> str:
    def format_ratios(name: str, s8_errors: dict[Network, float]) -> str:
        ratios = [results[name][network].error / error for network, error in s8_errors.items()]
        return f"{geometric_mean(ratios):.2f} / {max(ratios):.2f}"

    recorded = dict(zip(standard, networks.RECORDED_S8_ERRORS, strict=True))
    computed = {network: compute_s8_error(network) for network in standard + others}
    rows = [[name, format_ratios(name, recorded), format_ratios(name, computed)] for name in EXPORTS]
    return format_table(["Export", "Recorded s8: A, B, C", "s8 by ctgen's TFLite quantizer: all"], rows)


def format_peer_table(results: Results, standard: list[Network]) -> str:
    measured = {f"ctgen, {name}": [results[name][network] for network in standard] for name in EXPORTS}
    measured["CMSIS-DSP q15"] = [cycles.measure_int16_peer(network, cmsis=True) for network in standard]
    measured["Plain int16 loops"] = [cycles.measure_int16_peer(network, cmsis=False) for network in standard]
    measured["emlearn (float)"] = [cycles.measure_emlearn(network) for network in standard]
    rows: list[list[object]] = [
        [
            name,
            *(run.cycles for run in runs),
            runs[-1].cycles_at_five_wait_states or "",
            runs[-1].flash_bytes,
            " / ".join(f"{run.error:.4f}" for run in runs),
        ]
        for name, runs in measured.items()
    ]
    rows += [
        [f"{name} (recorded)", *cycle_counts, "", "", ""] for name, cycle_counts in RECORDED_CYCLES.items()
    ]
    cycles_by_name = {name: [run.cycles for run in runs] for name, runs in measured.items()} | dict(
        RECORDED_CYCLES
    )
    save_chart(
        {name: cycle_counts for name, cycle_counts in cycles_by_name.items() if "M0+" not in name}, standard
    )
    return format_table(["", *STANDARD, "C, 5 wait states", "C, flash bytes", "Largest error"], rows)


def save_chart(cycle_counts: dict[str, Sequence[int]], standard: list[Network]) -> None:
    macs = np.array([network.model.graph.mac_count for network in standard])
    cycles_per_mac = {
        name: geometric_mean(row / macs / (3 if "channels" in name else 1))
        for name, row in cycle_counts.items()
    }
    names = sorted(cycles_per_mac, key=cycles_per_mac.__getitem__, reverse=True)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    colors = ["#2a6fb0" if name.startswith("ctgen") else "#a8b2bc" for name in names]
    axes.bar_label(
        axes.barh(names, [cycles_per_mac[name] for name in names], color=colors), fmt="%.2f", padding=3
    )
    figure.supxlabel(
        "Modelled Cortex-M4 cycles per MAC, including activations (geometric mean of A, B, C)",
        fontsize="medium",
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


def format_shape_table(results: Results, others: list[Network]) -> str:
    rows = [
        [
            network.name,
            network.model.graph.mac_count,
            *(
                f"{results[name][network].cycles:,} ({format_speedup(results, name, [network])})"
                for name in EXPORTS
            ),
        ]
        for network in others
    ]
    return format_table(["Shape", "MACs", *EXPORTS], rows)


def format_core_table(network: Network) -> str:
    rows = [[name, *(cycles.profile_cycles(network, name, bits) for bits in (8, 16))] for name in TARGETS]
    return format_table(["Target", "8-bit weights", "16-bit weights"], rows)


def format_compiler_table(network: Network) -> str:
    builds = {f"gcc {level}": f"arm-none-eabi-gcc {level}" for level in ("-O2", "-Os", "-O3", "-O0")}
    rows = [
        [name, *(cycles.profile_cycles(network, target, 8, cc) for target in ("cortex-m4", "cortex-m0plus"))]
        for name, cc in (builds | {"clang -O2 (zig)": "zig"}).items()
    ]
    return format_table(["Compiler", "Cortex-M4", "Cortex-M0+"], rows)


def format_builtin_table() -> str:
    rows = []
    for model, target in (("ct", "cortex-m4"), ("ct-small", "cortex-m0plus"), ("dga", "cortex-m4")):
        with tempfile.TemporaryDirectory() as directory:
            profile = export(model, directory, target=target).profile
        dense = sum(cycle_count for stage, cycle_count in profile.stages.items() if stage.startswith("layer"))
        cycle_counts = profile.cycles, f"{dense / profile.macs:.2f}", profile.cycles_with_wait_states
        rows.append(
            [
                f"`{model}`",
                target,
                *cycle_counts,
                f"{profile.load:.1%}",
                profile.flash_bytes,
                profile.ram_bytes,
            ]
        )
    header = ["Model", "Target", "Cycles", "Dense, per MAC", "With wait states", "Load", "Flash", "RAM"]
    return format_table(header, rows)


def format_host_table() -> str:
    with tempfile.TemporaryDirectory() as directory:
        results = Path(directory, "host.json")
        options = [f"--benchmark-json={results}", "--benchmark-max-time=0.3", "--benchmark-quiet", "-q"]
        subprocess.run([sys.executable, "-m", "pytest", "bench/test_host.py", *options], cwd=ROOT, check=True)
        report = json.loads(results.read_text())
    rows: dict[str, dict[str, str]] = {}
    for run in report["benchmarks"]:
        rows.setdefault(run["extra_info"]["row"], {})[run["params"]["name"]] = (
            f"{1e6 * run['stats']['min']:.2f}"
        )
    header = [f"Microseconds, {report['machine_info']['cpu']['brand_raw']}", *STANDARD]
    return format_table(header, ([name, *map(times.get, STANDARD)] for name, times in rows.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.performance", description=__doc__.splitlines()[0])
    parser.add_argument("--host", action="store_true", help="also time the host, which must be idle")
    include_host = parser.parse_args().host
    if not SHARED.is_dir():
        sys.exit(f"The benchmark networks and the meter are not in {SHARED}")
    standard, others = (
        [networks.load_standard_network(name) for name in STANDARD],
        [networks.generate_network(*shape) for shape in networks.OTHER_SHAPES],
    )
    results = {
        name: {network: cycles.measure_ctgen(network, *options) for network in (*standard, *others)}
        for name, (options, _) in EXPORTS.items()
    }
    tables = {
        "headline": format_speedup_table(results, standard, others),
        "errors": format_error_table(results, standard, others),
        "peers": format_peer_table(results, standard),
        "shapes": format_shape_table(results, others),
        "cores": format_core_table(standard[-1]),
        "compilers": format_compiler_table(standard[0]),
        "built-ins": format_builtin_table(),
    }
    if include_host:
        tables["host"] = format_host_table()
    text = PAGE.read_text(encoding="utf-8")
    for name, table in tables.items():
        text = re.sub(rf"(?s)(?<=<!-- {name} -->\n).*?(?=\n<!-- end -->)", table, text, count=1)
    PAGE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
