"""Loads a table of labelled gas samples for training and scoring."""

from dataclasses import replace

from ctgen.common.files import PathLike
from ctgen.formats.gas_table.labelled import LabelledSamples, extract_labelled_samples
from ctgen.formats.gas_table.reading import read_gas_table
from ctgen.trainer.dga.folds import group_near_duplicates


def gas_samples(
    data: PathLike, *, label: str | None = None, leave_out: str | None = None, min_group_count: int = 2
) -> LabelledSamples:
    """`label` names the label column, and `leave_out` a column that marks the rows to exclude.

    Raises InputError if a `group` column gives fewer than `min_group_count` groups.
    """
    labelled = extract_labelled_samples(read_gas_table(data), label, leave_out, min_group_count)
    return replace(labelled, samples=group_near_duplicates(labelled.samples))
