"""The checkout, and the third-party data beside it."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
GAS_SAMPLES = SHARED / "dga" / "cases.csv"
TABLE_11 = ROOT / "examples" / "table11.csv"
