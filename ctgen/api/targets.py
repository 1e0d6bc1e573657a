"""The cores that an export can target."""

from ctgen.codegen.targets import TARGETS, Target


def targets() -> tuple[Target, ...]:
    """List the targets.

    Returns
    -------
    tuple of Target
        Each core's name, default clock (Hz) and wait states, and its timing model's source and assumptions.
    """
    return tuple(TARGETS.values())
