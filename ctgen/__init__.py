"""Small neural networks for protective relays, as verified fixed-point C."""

import importlib
from typing import TYPE_CHECKING

from ctgen.common.errors import CheckFailed, CtgenError, InputError
from ctgen.common.version import VERSION

__version__ = VERSION
__all__ = [
    "CheckFailed",
    "CtgenError",
    "InputError",
    "classify",
    "compare",
    "diagnose",
    "evaluate",
    "export",
    "info",
    "load",
    "profile",
    "run",
    "simulate",
    "targets",
    "train_ct",
    "train_dga",
    "tune",
    "verify",
]

if TYPE_CHECKING:
    from ctgen.api.classify import classify
    from ctgen.api.compare import compare
    from ctgen.api.diagnose import diagnose
    from ctgen.api.evaluate import evaluate
    from ctgen.api.export import export
    from ctgen.api.info import info
    from ctgen.api.load import load
    from ctgen.api.profile import profile
    from ctgen.api.run import run
    from ctgen.api.simulate import simulate
    from ctgen.api.targets import targets
    from ctgen.api.train_ct import train_ct
    from ctgen.api.train_dga import train_dga
    from ctgen.api.tune import tune
    from ctgen.api.verify import verify
else:
    # A function's libraries are imported on first access, so that the others start quickly.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'ctgen' has no attribute {name!r}")
        return getattr(importlib.import_module(f"ctgen.api.{name}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
