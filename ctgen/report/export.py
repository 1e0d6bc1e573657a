"""An export's report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ctgen.common.text import flatten_mapping
from ctgen.model.model import Model
from ctgen.report.page import Bars, Block, Table, render_page

if TYPE_CHECKING:
    from ctgen.codegen.bundle.manifest import Manifest
    from ctgen.codegen.execution.equivalence import Verification
    from ctgen.codegen.timing.profile import Profile
    from ctgen.formats.tflite.export import TfliteFile


def render_export_page(
    model: Model,
    manifest: Manifest,
    verification: Verification,
    profile: Profile,
    tflite: Sequence[TfliteFile],
) -> str:
    summary = (
        f"The C equals Python bit for bit on the host and the emulated core. {profile.entry} takes at most "
        f"{profile.cycles:,} modelled cycles, which no board has counted. {profile.format_verdict()}."
    )
    equivalences = [
        [check.platform, check.compiler, f"{check.vector_count:,}", f"{check.worst_case_count:,}"]
        for check in verification.equal_on
    ]
    sections: dict[str, Sequence[Block]] = {
        "Model and provenance": _describe_provenance(model, manifest),
        "Accuracy": _describe_accuracy(manifest),
        "Number formats and proved ranges": _describe_layers(manifest),
        "Scores when trained": [Table(flatten_mapping(model.scores))] if model.scores else [],
        "Equivalence": [
            "Every weight was read back from both builds, every result equals the integer reference's, "
            "and the self-test passed.",
            Table(equivalences, ["Run on", "Compiler", "Results on vectors", "On worst cases"], "<<>>"),
        ],
        "Modelled cycles by stage": [
            f"The longest path; {profile.data_branches or 'no'} branches depend on the data.",
            Bars(profile.stages),
        ],
        "Memory and budget": [_describe_budget(profile)],
        "Input and output formats": _describe_conversions(manifest),
        "TFLite files": [Table([[file.path, file.describe()] for file in tflite])] if tflite else [],
        "Files": [Table(list(manifest.files.items()), ["File", "SHA-256"])],
    }
    return render_page(f"{manifest.name} for {manifest.target}", summary, sections)


def _describe_provenance(model: Model, manifest: Manifest) -> list[Block]:
    rows: list[tuple[str, object]] = [
        ("Model", model.name),
        ("Model hash", manifest.model_hash),
        ("Layers", model.graph.describe()),
        ("Channels", manifest.channels),
    ]
    blocks: list[Block] = [Table(rows + flatten_mapping({"training": model.training}))]
    if model.credits:
        credits = [[credit.source, credit.credit, credit.terms] for credit in model.credits]
        blocks.append(Table(credits, ["Data", "Credit", "Terms"]))
    terms = "The generated code is yours to use, change and ship, with no conditions of ctgen's."
    return [*blocks, f"{terms} {model.notice}"]


def _describe_accuracy(manifest: Manifest) -> list[Block]:
    if (accuracy := manifest.accuracy) is None:
        return []
    findings = "; ".join(accuracy.describe())
    blocks: list[Block] = [
        f"The compiled C against {accuracy.reference}, on {accuracy.sample_count:,} samples: {findings}."
    ]
    if len(accuracy.output_errors) > 1:
        rows = [[index, f"{error:.3%}"] for index, error in enumerate(accuracy.output_errors)]
        blocks.append(Table(rows, ["Output", "Largest error over its range"], ">>"))
    return blocks


def _describe_conversions(manifest: Manifest) -> list[Block]:
    rows = []
    for side in ("input", "output") if manifest.input_scale else ():
        scales, zero_points = getattr(manifest, f"{side}_scale"), getattr(manifest, f"{side}_zero_point")
        names = (
            [f"{side} {index}" for index in range(len(scales))]
            if isinstance(scales, list)
            else [f"every {side}"]
        )
        for name, scale, zero_point in zip(
            names, np.atleast_1d(scales), np.atleast_1d(zero_points), strict=True
        ):
            rows.append([name, f"{scale:.6g}", f"{zero_point:,}"])
    return (
        ["Real value = (integer - zero point) x scale.", Table(rows, ["", "Scale", "Zero point"], "<>>")]
        if rows
        else []
    )


def _describe_layers(manifest: Manifest) -> list[Block]:
    def format_range(limits: tuple[int, int]) -> str:
        return f"{limits[0]:,} to {limits[1]:,}"

    rows = [
        [
            f"{number}: {layer.input_count} to {layer.output_count}",
            f"{layer.weight_bits}-bit, up to {layer.max_weight:,}",
            format_range(layer.input_range),
            f"{format_range(layer.accumulator_range)} ({layer.accumulator_bits} bits)",
            layer.shift,
            format_range(layer.output_range) + ", saturation reported" * layer.reports_saturation,
        ]
        for number, layer in enumerate(manifest.layers, 1)
    ]
    header = ["Layer", "Weights", "Inputs", "Accumulators", "Shift", "Outputs"]
    return ["From the actual weights, for every possible input.", Table(rows, header, "<<<<><")]


def _describe_budget(profile: Profile) -> Table:
    return Table(
        [
            ["Flash, with the self-test", f"{profile.flash_bytes:,} bytes"],
            [
                "RAM",
                f"{profile.ram_bytes:,} bytes: state {profile.state_bytes:,}, stack {profile.stack_bytes:,}",
            ],
            *(
                [f"Stack of {name}", f"{size:,} bytes"]
                for name, size in profile.stack_bytes_by_function.items()
            ),
            ["Modelled cycles", f"{profile.cycles:,}"],
            [f"With {profile.budget.wait_states} wait states", f"{profile.cycles_with_wait_states:,}"],
            [f"With a {profile.margin:.0%} margin", f"{profile.budgeted_cycles:,}"],
            ["Budget", profile.format_verdict()],
            ["Timing from", profile.timing_source],
            ["Assumes", profile.timing_assumes],
        ]
    )
