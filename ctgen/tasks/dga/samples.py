"""Labelled gas samples."""

from dataclasses import dataclass

from ctgen.common.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class GasSamples:
    ppm: Floats
    labels: Bools
    """[samples, CLASSES]: the classes that each label allows; several for a coarse one such as T1/T2."""
    groups: Ints
    """Samples of one group are near duplicates, which no split separates."""
    sources: Array
    """Each sample's data source, or ""."""
    o2_n2: Floats
    """NaN where unknown."""

    def __len__(self) -> int:
        return len(self.ppm)

    def __getitem__(self, rows: Ints | Bools | slice) -> GasSamples:
        return GasSamples(*(column[rows] for column in vars(self).values()))
