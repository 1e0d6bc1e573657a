import subprocess

import numpy as np
import pytest

from ctgen.trainer.simulation.cores import (
    CORES,
    ExcitationCurve,
    JilesAtherton,
    Psrc,
    solve_secondary_current,
)

OMEGA = 2 * np.pi * 60
# The PSRC calculator's example, with one ampere and the saturation flux as the units.
VOLTS, SLOPE, OHMS, REACTANCE = 400 * np.sqrt(2), 22.0, 4.0, 2.0


def to_column(value):
    return np.array([value], np.float32)


EXCITATION = ExcitationCurve(to_column(10 * np.sqrt(2)), to_column(SLOPE), to_column(0.004), to_column(1e-4))


def simulate_psrc_example(core, rate, seconds, remanence=0.0):
    angle = OMEGA * np.arange(round(seconds * rate) + 1) / rate
    primary = np.sqrt(2) * 50 * (np.exp(-angle / 12) - np.cos(angle))
    circuit = to_column(OHMS / VOLTS), to_column(REACTANCE / VOLTS), to_column(remanence), OMEGA / rate
    return primary, solve_secondary_current(
        primary[None].astype(np.float32), core(EXCITATION, to_column(remanence)), *circuit
    )[0]


def test_psrc_gives_the_published_currents():
    _, output = simulate_psrc_example(Psrc, 96_000, 0.01)
    assert output[[480, 672, 960]] == pytest.approx([82.275, 56.271, 6.661], abs=0.02)


def test_psrc_follows_the_calculators_flux():
    _, output = simulate_psrc_example(Psrc, 12_000, 0.055)
    flux = (OHMS * (np.cumsum(output) - output / 2) / 12_000 + REACTANCE / OMEGA * output)[643:648]
    assert flux == pytest.approx([0.42418, 0.43474, 0.44608, 0.45821, 0.47111], abs=0.009)


def test_psrc_agrees_with_ngspice_at_the_simulators_step(tool, tmp_path):
    gain, flux = EXCITATION.peak_current[0], VOLTS / OMEGA
    (tmp_path / "ct.cir").write_text(
        f"""CT with its flux as the voltage on a capacitor
B1 0 core I = {np.sqrt(2) * 50} * (exp(-time * {OMEGA / 12}) - cos({OMEGA} * time))
B2 0 flux I = V(core) / {flux}
C1 flux 0 1 IC=0.5
B3 core 0 I = {gain} * sgn(V(flux)) * abs(V(flux)) ^ {SLOPE}
R2 core 0 1e6
R1 core coil {OHMS}
L1 coil 0 {REACTANCE / OMEGA} IC=0
.options method=gear reltol=1e-5
.control
tran 5u 50m uic
wrdata out.txt i(L1)
quit
.endc
.end
"""
    )
    subprocess.run([tool("ngspice"), "-b", "ct.cir"], cwd=tmp_path, check=True, capture_output=True)
    times, reference = np.loadtxt(tmp_path / "out.txt", unpack=True)
    primary, output = simulate_psrc_example(Psrc, 15_360, 0.05, remanence=0.5)
    assert np.abs(primary - output).max() > 80
    assert (
        np.abs(np.interp(np.arange(len(output)) / 15_360, times, reference) - output).max()
        < 0.01 * primary.max()
    )


@pytest.mark.parametrize("name", CORES)
def test_every_core_is_accurate_until_saturation_and_remanence_advances_the_onset(name):
    def find_onset(remanence):
        primary, output = simulate_psrc_example(CORES[name], 15_360, 0.012, remanence)
        return np.argmax(np.abs(primary - output) > 0.05 * primary.max()) / 15.36

    assert 5.3 < find_onset(0) < 6.7
    assert find_onset(0.6) < find_onset(0) - 1 < find_onset(-0.6) - 2


def test_jiles_atherton_retains_flux_at_zero_current():
    core = JilesAtherton(
        ExcitationCurve(to_column(2), to_column(20), to_column(0.01), to_column(1e-3)), to_column(0)
    )
    for drive in np.concatenate([np.linspace(0, 0.5, 200), np.linspace(0.5, 0, 200)]):
        core.commit_step(to_column(drive), 0.1)
    flux, current = core.evaluate_drive(to_column(0))
    assert flux > 0.2
    assert abs(current) < 0.005
