from pathlib import Path

import pytest

from ctgen.common.errors import InputError
from ctgen.formats.scenario import read_scenario

EXAMPLE = (Path(__file__).parents[2] / "examples" / "scenario.toml").read_text()
CLASS = 'class = "C400"'


@pytest.fixture
def read_edited(tmp_path):
    def edit_and_read(old="", new="", encoding="utf-8"):
        assert old in EXAMPLE
        (tmp_path / "case.toml").write_text(EXAMPLE.replace(old, new, 1), encoding)
        return read_scenario(tmp_path / "case.toml")

    return edit_and_read


def test_a_c_class_adds_the_windings_drop(read_edited):
    scenario = read_edited()
    assert (scenario.primary_amperes, scenario.secondary_amperes) == (1200, 5)
    assert (scenario.saturation_volts, scenario.exciting_amperes) == (460, 10)
    assert (scenario.resistance_ohms, scenario.reactance_ohms) == pytest.approx((2.5, 0.6245), abs=1e-4)


def test_an_iec_class_gives_its_limiting_emf(read_edited):
    scenario = read_edited(CLASS, 'class = "5p 20"\nrated_burden_va = 30')
    assert (scenario.saturation_volts, scenario.exciting_amperes) == pytest.approx((180, 5))


def test_an_excitation_curve_gives_its_slope(read_edited):
    scenario = read_edited(CLASS, f"excitation = [[{400 * 10**0.05}, 1], [100, 0.02], [400, 0.1]]")
    assert (scenario.slope, scenario.saturation_volts) == pytest.approx((20, 400 * 10**0.1))


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("1200:5", "1200 / 5 A", "utf-8"),
        ("burden_ohms = 2.0", "burden_va = 50", "utf-8"),
        ("One", "Schöne", "utf-8-sig"),
        ("One", "Schöne", "utf-16"),
    ],
)
def test_other_spellings_give_the_same(read_edited, old, new, encoding):
    assert read_edited(old, new, encoding) == read_edited()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1200:5", "5:1200", "primary to secondary"),
        (CLASS, "", "no class"),
        ("C400", "0.5S", "unknown"),
        ("C400", "10P10", "rated_burden_va"),
        (CLASS, "excitation = [[10, 0.01], [100, 0.05]]", "above its knee"),
        (CLASS, "excitation = []", "two or more"),
        ("winding_ohms", "winding", "unknown field `winding`"),
        ("= 0.6", "= 0,6", "line 6"),
        ("= 0.6", "= nan", "ct.winding_ohms"),
        ("= 0.6", '= "0.6"', "ct.winding_ohms"),
        ("burden_ohms = 2.0", "burden_ohms = 2000", "units"),
        ("burden_ohms = 2.0", "", "burden_ohms or burden_va"),
        ("30000", "30", "primary amperes"),
    ],
)
def test_mistakes_are_named(read_edited, old, new, message):
    with pytest.raises(InputError, match=f"case.toml.*{message}"):
        read_edited(old, new)
