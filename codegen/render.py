"""Renders the templates. It writes no file."""

import re
import textwrap
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import numpy as np

from ctgen import firmware_templates
from ctgen.codegen.backends.dense_chain import get_dense_chains
from ctgen.codegen.known_answer_tests import build_self_test
from ctgen.codegen.plan import Build, BuildPlan
from ctgen.codegen.selection import load_backend
from ctgen.codegen.tables import compute_crc, serialize_tables
from ctgen.common.arrays import Array
from ctgen.common.version import VERSION
from ctgen.ir import activations, fixed_point
from ctgen.ir.operator import Status
from ctgen.ir.operators import feedback

TEMPLATE_DIRECTORY = Path(firmware_templates.__file__).parent
LINE_LENGTH = 100


def _format_initializer(values: Any, indent: int = 0, suffix: str = "") -> str:
    """An array in braces; `indent` is that of the line on which it starts."""
    array: Array = np.asarray(values)
    margin = " " * (indent + 4)
    if array.ndim > 1:
        body = ",\n".join(margin + _format_initializer(row, indent + 4, suffix) for row in array)
    else:
        cells = [f"{value}{suffix}" for value in array.tolist()]
        width = max(map(len, cells))
        column_count = (LINE_LENGTH - len(margin)) // (width + 2)
        if len(cells) < column_count:
            return "{ " + ", ".join(cells) + " }"
        rows = (cells[start : start + column_count] for start in range(0, len(cells), column_count))
        body = ",\n".join(margin + ", ".join(cell.rjust(width) for cell in row) for row in rows)
    return f"{{\n{body}\n{' ' * indent}}}"


def _format_comment(text: str, prefix: str = " * ") -> str:
    """Any text as lines that can neither end a C comment, nor start one, nor form a trigraph or a splice."""
    escaped = re.sub(r"[^ -~]|\\", " ", text.encode("ascii", "replace").decode())
    escaped = re.sub(r"(?<=[*/?])(?=[*/?])", " ", escaped)
    return textwrap.fill(escaped, LINE_LENGTH, initial_indent=prefix, subsequent_indent=prefix)


def _format_assembly_line(line: str, macro_prefix: str) -> str:
    """A C string literal; for a DWARF directive, inside the macro that drops it from builds without CFI."""
    literal = f'"{"" if line.endswith(":") else "    "}{line}\\n"'
    return f"{macro_prefix}_CFI({literal})" if line.startswith(".cfi") else literal


def _format_index(base: str, offset: int) -> str:
    return f"{base} + {offset}" if offset else base


def _format_product(variable: str, factor: int) -> str:
    """MISRA rule 2.2 counts a multiplication by 1 as dead code."""
    return variable if factor == 1 else f"{variable} * {factor}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        initializer=_format_initializer,
        comment=_format_comment,
        crc=compute_crc,
        as_bytes=serialize_tables,
        assembly_string=_format_assembly_line,
        plus=_format_index,
        times=_format_product,
    )
    environment.globals.update(
        version=VERSION, fixed=fixed_point, activations=activations, feedback=feedback, Status=Status
    )
    return environment


def render_template(template: str, build: Build, **values: object) -> str:
    model = build.model.source
    terms = [
        f"Data: {credit.credit.rstrip('.')}. Terms: {credit.terms.rstrip('.')}." for credit in model.credits
    ]
    context = {
        "build": build,
        "model": model,
        "task": build.task,
        "name": build.name,
        "NAME": build.name.upper(),
        "channels": build.channels,
        "notices": [*filter(None, [model.notice]), *terms],
        **({"memory": build.portable.memory} if isinstance(build, BuildPlan) else {}),
        **build.task.get_template_values(build.model.graph),
    }
    return _get_environment().get_template(template).render(context | values)


def render_directory(
    directory: str, build: Build, *, recursive: bool = True, **values: object
) -> dict[str, str]:
    """Renders the templates in `directory`, by output file. One whose name starts with _ is only included."""
    pattern = f"{directory}/{'**/' if recursive else ''}[!_]*.j2"
    paths = filter(
        lambda path: path.full_match(pattern), map(PurePosixPath, _get_environment().list_templates())
    )
    return {
        str(path.relative_to(directory).with_suffix("")).replace("NAME", build.name): render_template(
            str(path), build, **values
        )
        for path in paths
    }


def render_firmware(plan: BuildPlan) -> dict[str, str]:
    """The .c and .h files that go into the relay."""
    values = {
        "self_test": build_self_test(plan),
        "requirements": [load_backend(variant.backend).REQUIREMENT for variant in plan.tuned],
        "guarded_variants": [*(("", variant) for variant in plan.tuned), ("!", plan.portable)],
        "dense_chains": get_dense_chains(plan.portable.kernels),
        "default_macros": ["WEIGHTS_IN_RAM"] * plan.options.weights_in_ram,
    }
    files = render_directory(plan.task.kind, plan, recursive=False) | render_directory(
        "common", plan, recursive=False, **values
    )
    files[f"{plan.name}_network.c"] = render_template("kernels/_portable.c.j2", plan, variant=plan.portable)
    for variant in plan.tuned:
        files[f"{plan.name}_network_tuned.c"] = render_template("kernels/_tuned.c.j2", plan, variant=variant)
    return files
