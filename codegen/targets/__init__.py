"""The supported cores. `cores.py` has one record for each; no other module refers to a core by name."""

from ctgen.codegen.targets.cores import DEFAULT_TARGET, TARGETS
from ctgen.codegen.targets.records import Target
from ctgen.common.errors import InputError

__all__ = ["DEFAULT_TARGET", "TARGETS", "Target", "find_target"]


def find_target(name: str) -> Target:
    try:
        return TARGETS[name.lower().replace("+", "plus").replace("_", "-")]
    except KeyError:
        raise InputError(f"no target is named {name!r}; choose from {', '.join(TARGETS)}") from None
