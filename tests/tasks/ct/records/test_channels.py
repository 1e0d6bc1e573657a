import numpy as np
import pytest

from ctgen.formats.records import read_record
from ctgen.tasks.ct.records.channels import find_current_channels

CURRENTS = [
    "iSBUS_A",
    "iLOAD",
    "I(R1)",
    "c:BUSA-X0001",
    "U1 Ia",
    "V1 current",
    "Phase A",
    "VALUE",
    "ch2",
    "3I0",
]
OTHERS = [
    *("vSBUS_A", "v:BUSA", "V(out)", "Vload", "VBUS", "V_CT", "uGrid", "Va", "Frequency", "P (kW)"),
    *("Ia angle", "IaAng", "Ia_deg", "Ia (°)", "Ia [degrees]", "Ia (rad)", "phi_a", "∠Ia"),
]


@pytest.mark.parametrize("name", CURRENTS + OTHERS)
def test_current_is_identified_by_name(tmp_path, name):
    rows = "".join(f"{step / 1000},{np.sin(step):.3f},{np.cos(step):.3f}\n" for step in range(9))
    (tmp_path / "x.csv").write_text(f"time,Ib,{name}\n{rows}", encoding="utf-8")
    numbers = [channel.number for channel in find_current_channels(read_record(tmp_path / "x.csv"))]
    assert numbers == ([1, 2] if name in CURRENTS else [1])
