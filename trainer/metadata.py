"""Text and scores for results and model files."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ctgen.common.errors import InputError
from ctgen.model.model import Model


def format_scores(test_set: str, scores: Mapping[str, float | None]) -> dict[str, Any]:
    """Builds `Model.scores`; `test_set` describes the data on which they were measured."""
    rounded = {name: value if value is None else round(value, 4) for name, value in scores.items()}
    return {"measured_on": f"{test_set}, with the integer network"} | rounded


def read_training_metadata[Value](model: Model, key: str, value_type: type[Value]) -> Value:
    try:
        return msgspec.convert(model.training.get(key), value_type)
    except msgspec.ValidationError as error:
        raise InputError(f"the model {model.name} records no valid {key}: {error}") from error
