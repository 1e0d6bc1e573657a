import numpy as np
import pytest

from ctgen.api.classify import classify
from ctgen.common.errors import InputError
from ctgen.formats.records import Channel, write_comtrade
from tests.api.test_classify import RATE, SATURATED, TIMES, TRUE

pytestmark = pytest.mark.filterwarnings("error")

NAMED, UNNAMED = ("Ia", "Ib", "Ic", "3I0"), ("ch1", "ch2", "ch3", "ch4")


def classify_currents(directory, currents, names=UNNAMED, rate=RATE, nominal=60, **options):
    channels = [
        Channel(1, name, "A", values, 1200, 5, False) for name, values in zip(names, currents, strict=False)
    ]
    write_comtrade(directory / "x", channels, rate, nominal, "test")
    return classify(directory / "x.cfg", **options).records[0]


def simulate_fault(cycles, onset=4.0, phase=0.0, amplitude=70.0, load=3.0):
    """An ideal CT's current at times `cycles`: load, then a fault with its DC offset."""
    elapsed, angle = np.maximum(cycles - onset, 0), 2 * np.pi * (cycles - phase / 3)
    offset = np.cos(2 * np.pi * (onset - phase / 3)) * np.exp(-elapsed / 3)
    return load * np.sin(angle) + amplitude * (cycles > onset) * (offset - np.cos(angle))


def simulate_phases(load=3.0):
    """An evolving fault, whose residual resembles saturation."""
    return [simulate_fault(60 * TIMES, onset, phase, load=load) for phase, onset in enumerate((4, 6.3, 6.6))]


@pytest.mark.parametrize("hertz", [20, 40, 44, 50, 57, 66, 70])
def test_measured_frequency_is_followed(tmp_path, hertz):
    record = classify_currents(tmp_path, [TRUE, SATURATED], rate=64 * hertz, nominal=50, frequency=50)
    healthy, saturated = record.channels
    assert record.frequency_hz == pytest.approx(hertz, rel=0.01)
    assert (healthy.verdict, saturated.verdict) == ("none", "heavy")
    assert any("measured frequency" in note for note in record.notes) == (hertz != 50)
    true = np.interp(saturated.samples.time_s, TIMES * 60 / hertz, TRUE)
    assert np.std(saturated.samples.compensated - true) < np.std(SATURATED - TRUE) / 2


@pytest.mark.parametrize("hertz", [42, 50, 57, 66])
def test_frequency_of_a_fault_under_two_cycles(tmp_path, hertz):
    current = np.where(hertz * TIMES < 5.85, simulate_fault(hertz * TIMES, load=0), 0)
    record = classify_currents(tmp_path, [current], nominal=50)
    assert record.frequency_hz == pytest.approx(hertz, rel=0.03)


def test_frequency_ramp_is_followed(tmp_path):
    times = np.arange(3 * RATE) / RATE
    current = simulate_fault(70 * times - 5 * times**2, onset=150)
    (channel,) = classify_currents(tmp_path, [current]).channels
    samples = channel.samples
    assert channel.verdict == "none"
    assert 1 / np.diff(samples.time_s) / 64 == pytest.approx(70 - 10 * samples.time_s[1:], rel=0.06)
    assert samples.current == pytest.approx(np.interp(samples.time_s, times, current), abs=0.3)


def test_each_channel_follows_its_own_frequency(tmp_path):
    currents = [simulate_fault(hertz * TIMES) for hertz in (60, 42)]
    channels = classify_currents(tmp_path, currents, plot=tmp_path / "x.png").channels
    assert [channel.verdict for channel in channels] == ["none", "none"]
    assert [1 / channel.samples.time_s[1] / 64 for channel in channels] == pytest.approx([60, 42], rel=0.01)


@pytest.mark.parametrize("order", [0.5, 2, 3, 4.4])
def test_distortion_does_not_change_the_frequency(tmp_path, order):
    current = 9 * np.sin(120 * np.pi * TIMES) + 5 * np.sin(order * 120 * np.pi * TIMES)
    assert classify_currents(tmp_path, [current]).frequency_hz == 60


def test_inrush_on_an_offset_is_a_waveform(tmp_path):
    pulses = np.maximum(np.sin(120 * np.pi * TIMES) - 0.7, 0) / 0.3
    assert classify_currents(tmp_path, [-3 - 3 * pulses]).channels[0].verdict == "none"


@pytest.mark.parametrize("names", [NAMED, UNNAMED])
@pytest.mark.parametrize("load", [0, 3])
@pytest.mark.parametrize("gain", [1, -1, 1 / 3, -40])
def test_residual_of_healthy_phases_is_not_flagged(tmp_path, names, load, gain):
    phases = simulate_phases(load)
    residual = gain * np.round(np.random.default_rng(0).normal(sum(phases), 0.3), 1)
    channels = classify_currents(tmp_path, [*phases, residual], names).channels
    assert [channel.derived_from for channel in channels] == [(), (), (), (1, 2, 3)]
    assert [channel.verdict for channel in channels] == ["none"] * 4


@pytest.mark.parametrize("gain", [1, -1, 1 / 3])
@pytest.mark.parametrize("position", range(4))
def test_residual_has_its_phases_flags_and_compensation(tmp_path, gain, position):
    currents = [SATURATED, *simulate_phases()[1:]]
    true = gain * (TRUE + sum(currents[1:]))
    currents.insert(position, gain * sum(currents))
    phases = list(classify_currents(tmp_path, currents).channels)
    residual = phases.pop(position)
    assert [(phase.verdict, phase.derived_from) for phase in phases] == [
        ("heavy", ()),
        ("none", ()),
        ("none", ()),
    ]
    assert residual.spans == phases[0].spans
    assert residual.rated_from == "derived from " + ", ".join(str(phase.number) for phase in phases)
    assert np.std(residual.samples.compensated - true) < np.std(currents[position] - true) / 2
    (alone,) = classify_currents(tmp_path, currents, channels=[position + 1]).channels
    assert (alone.samples.compensated == residual.samples.compensated).all()


@pytest.mark.parametrize("load", [0, 3])
def test_three_wire_phases_are_not_sums(tmp_path, load):
    phases = [simulate_fault(60 * TIMES, phase=phase, load=load) for phase in range(3)]
    noise = np.random.default_rng(0).normal(0, 0.01, len(TIMES))
    for currents in (phases, [*phases, noise], [noise, *phases]):
        assert not any(channel.derived_from for channel in classify_currents(tmp_path, currents).channels)


def test_saturation_of_a_separate_neutral_ct_is_flagged(tmp_path):
    loads = [simulate_fault(60 * TIMES, phase=phase, amplitude=0) for phase in (1, 2)]
    neutral = classify_currents(tmp_path, [TRUE, *loads, SATURATED + sum(loads)], NAMED).channels[3]
    assert (neutral.verdict, neutral.derived_from) == ("heavy", ())


def test_differential_current_is_derived(tmp_path):
    first, second, _ = simulate_phases()
    channels = classify_currents(tmp_path, [first, second, first - second], ("I1", "I2", "Idiff")).channels
    assert [channel.derived_from for channel in channels] == [(), (), (1, 2)]


def test_random_records_are_classified_or_refused(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(60):
        size, rate = rng.choice([3, 17, 21, 40, 70, 300]), rng.choice([500, 960, 3840])
        sine = np.sin(np.arange(size) * 2 * np.pi * rng.uniform(10, 130) / rate)
        shapes = [sine, 0 * sine, 0 * sine + 1, np.nan * sine, rng.normal(size=size), np.clip(sine, 0, 0.5)]
        shapes += [np.where(rng.random(size) < 0.05, np.nan, sine), (np.arange(size) == 2) * 1.0]
        currents = [shapes[index] * 10.0 ** rng.integers(-9, 12) for index in rng.integers(8, size=3)]
        try:
            record = classify_currents(
                tmp_path, [*currents, sum(currents)], rng.choice([NAMED, UNNAMED]), rate
            )
        except InputError as error:
            assert "nothing was classified" in str(error) or "shorter than a cycle" in str(error)
            continue
        for samples in (channel.samples for channel in record.channels):
            assert (np.diff(samples.time_s) > 0).all()
            assert np.isfinite(samples.compensated[samples.saturation >= 0]).all()
