import re
from dataclasses import dataclass, field

import comtrade
import numpy as np
import pytest

from ctgen.common.errors import InputError
from ctgen.formats.records import Channel, find_records, read_record, write_comtrade

SAMPLE_COUNT = 120
TIMES = np.arange(SAMPLE_COUNT) / 1200
COUNTS = np.rint(1000 * np.sin(2 * np.pi * 50 * TIMES + 0.3))
AMPERES = 0.5 * COUNTS + 2
TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}


@dataclass
class ComtradeFixture:
    """A record of a current, a voltage and a status channel."""

    station: str = "North,relay,1999"
    current: str = "1,Ia,A,,A,0.5,2,0,-32767,32767,1200,5,S"
    voltage: str = "2,Va,A,,kV,1,0,0,-32767,32767,1,1,P"
    frequency: str = "50"
    rates: str = f"1\n1200,{SAMPLE_COUNT}"
    date: str = "04/03/2021,09:05:00.000000"
    data_format: str = "ASCII"
    multiplier: str = "1"
    numbers: np.ndarray = field(default_factory=lambda: np.arange(1, SAMPLE_COUNT + 1))
    timestamps: np.ndarray = field(default_factory=lambda: np.rint(TIMES * 1e6))
    counts: np.ndarray = field(default_factory=COUNTS.copy)

    def build_cfg(self):
        lines = [
            self.station,
            "3,2A,1D",
            self.current,
            self.voltage,
            "1,Trip,,,0",
            self.frequency,
            self.rates,
        ]
        return "\n".join([*lines, self.date, self.date, self.data_format, self.multiplier, ""])

    def build_dat(self):
        rows = list(zip(self.numbers, self.timestamps, self.counts, strict=False))
        if self.data_format == "ASCII":
            return "".join(
                f"{number},{timestamp:.0f},{value:.0f},7,0\n" for number, timestamp, value in rows
            ).encode()
        dtype = TYPES[self.data_format]
        return np.array([(*row, 7, 0) for row in rows], f"<u4,<u4,{dtype},{dtype},<u2").tobytes()

    def read_back(self, directory, cfg=None, dat=None):
        (directory / "x.cfg").write_bytes(self.build_cfg().encode() if cfg is None else cfg)
        (directory / "x.DAT").write_bytes(self.build_dat() if dat is None else dat)
        return read_record(directory / "x.cfg")


def assert_record_intact(record, sample_count=SAMPLE_COUNT):
    assert record.times == pytest.approx(TIMES[:sample_count], abs=1e-6)
    assert record.channels[0].values == pytest.approx(AMPERES[:sample_count])
    assert record.breaks == ()


REVISION_1991 = {
    "station": "North,relay",
    "current": "1,Ia,A,,A,0.5,2,0,0,4095",
    "voltage": "2,V,,,V,1,0,0,0,1",
    "multiplier": "",
}
TIMESTAMPS_ONLY = {"rates": f"0\n0,{SAMPLE_COUNT}"}
HEADERS = {
    **{data_format: {"data_format": data_format} for data_format in ("ASCII", *TYPES)},
    **{year: {"station": f"North,relay,{year}"} for year in ("1997", "2000", "2001", "2013")},
    "1991": REVISION_1991,
    "1991 binary": {**REVISION_1991, "data_format": "BINARY"},
    "comma in the station": {"station": "North, bay 2,relay,1999"},
    "comma in a name": {"current": "1,Ia, line 2,A,,A,0.5,2,0,-32767,32767,1200,5,S"},
    "blank skew": {"current": " 1, Ia ,,, A ,5.0E-01,2,,,,1200,5,s"},
    "impossible date": {"date": "00/00/0000,25:61:00"},
    "space in the date": {"date": "4/3/21 9:05:00.0"},
    "no frequency": {"frequency": ""},
    "decimal comma in the rate": {"frequency": "50,0", "rates": f"1\n1200,00,{SAMPLE_COUNT}"},
    "counts for each rate": {"rates": "2\n1200,80\n1200,40"},
    "more rows than declared": {"rates": "1\n1200,100"},
    "zero timestamps": {"timestamps": np.zeros(SAMPLE_COUNT)},
    "all-ones timestamps": {"timestamps": np.full(SAMPLE_COUNT, 2**32 - 1), "data_format": "BINARY"},
    "16-bit timestamps": {"timestamps": np.rint(TIMES * 1e6) % 2**16},
    "one damaged timestamp": {
        "timestamps": np.where(np.arange(SAMPLE_COUNT) == 50, 9e8, np.rint(TIMES * 1e6))
    },
    "timestamps only": TIMESTAMPS_ONLY,
    "rate of zero": {"rates": f"1\n0,{SAMPLE_COUNT}"},
    "only 16-bit timestamps": {**TIMESTAMPS_ONLY, "timestamps": np.rint(TIMES * 1e6) % 2**16},
    "only 32-bit timestamps": {
        **TIMESTAMPS_ONLY,
        "timestamps": np.rint(TIMES * 1e6 - 5e4) % 2**32,
        "data_format": "BINARY",
    },
    "1997 multiplier": {
        **TIMESTAMPS_ONLY,
        "station": "a,b,1997",
        "timestamps": np.arange(SAMPLE_COUNT),
        "multiplier": "833.3333",
    },
    "nanoseconds": {
        **TIMESTAMPS_ONLY,
        "date": "04/03/2021,09:05:00.000000000",
        "timestamps": np.rint(TIMES * 1e9),
    },
}


@pytest.mark.parametrize("name", HEADERS)
def test_headers(tmp_path, name):
    assert_record_intact(ComtradeFixture(**HEADERS[name]).read_back(tmp_path))


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r\r\n", b"\n\n", b"\r", b" \n"])
def test_line_ends_and_padding(tmp_path, line_end):
    cfg, dat = (
        data.replace(b"\n", line_end) + b"\x1a" * 9
        for data in (ComtradeFixture().build_cfg().encode(), ComtradeFixture().build_dat())
    )
    assert_record_intact(ComtradeFixture().read_back(tmp_path, cfg, dat))


@pytest.mark.parametrize("tail", [b"\x1a" * 100, b"\0" * 100, b"\x79\0\0\0\1"])
def test_binary_tails(tmp_path, tail):
    fixture = ComtradeFixture(data_format="BINARY")
    assert_record_intact(fixture.read_back(tmp_path, dat=fixture.build_dat() + tail))


@pytest.mark.parametrize("encoding", ["cp1251", "cp866", "utf-8-sig", "utf-16"])
def test_encodings(tmp_path, encoding):
    fixture = ComtradeFixture(
        station="Подстанция Северная,терминал защиты,1999", current="1,Ток фазы,A,,кА,0.5,2,0,0,1,1,1,P"
    )
    (tmp_path / "x.hdr").write_bytes(b"\xff\xfe\x81")
    channel = fixture.read_back(tmp_path, fixture.build_cfg().encode(encoding)).get_channel("ток ФАЗЫ")
    assert (channel.number, channel.amperes, channel.is_primary) == (1, 1000, True)


@pytest.mark.parametrize(
    ("unit", "amperes"),
    [
        ("A", 1),
        ("А", 1),
        ("Amps", 1),
        ("ampere", 1),
        ("KA", 1e3),
        ("mA", 1e-3),
        ("kV", None),
        ("VA", None),
        ("", None),
    ],
)
def test_units(unit, amperes):
    assert Channel(1, "x", unit, np.zeros(1)).amperes == amperes


@pytest.mark.parametrize("data_format", ["ASCII", "BINARY"])
@pytest.mark.parametrize("marker", ["--- file type: {} ---", "-- File Type  {} ---"])
def test_combined_files(tmp_path, data_format, marker):
    fixture = ComtradeFixture(data_format=data_format)
    parts = [
        marker.format("CFG"),
        fixture.build_cfg(),
        marker.format("HDR"),
        "notes",
        marker.format(f"DAT {data_format}: 1680"),
        "",
    ]
    (tmp_path / "x.CFF").write_bytes("\r\n".join(parts).encode() + fixture.build_dat())
    assert_record_intact(read_record(tmp_path / "x.CFF"))


@pytest.mark.parametrize("data_format", ["ASCII", "BINARY"])
def test_truncated_data(tmp_path, data_format):
    complete_bytes = len(ComtradeFixture(data_format=data_format, counts=COUNTS[:70]).build_dat())
    record = ComtradeFixture(data_format=data_format).read_back(
        tmp_path, dat=ComtradeFixture(data_format=data_format).build_dat()[: complete_bytes + 11]
    )
    assert_record_intact(record, 70)
    assert "70 of the 120" in record.notes[0]


def test_unwritten_rows_are_missing(tmp_path):
    fixture = ComtradeFixture(data_format="BINARY")
    record = fixture.read_back(
        tmp_path,
        dat=fixture.build_dat()[: 14 * 30]
        + bytes(14 * 5)
        + fixture.build_dat()[14 * 35 : 14 * 70]
        + bytes(700),
    )
    assert len(record.times) == 70
    assert np.flatnonzero(np.isnan(record.channels[0].values)).tolist() == [30, 31, 32, 33, 34]


@pytest.mark.parametrize("text", ["", " 99999", "99999", "999999", "x", "1,2"])
def test_missing_ascii_values(tmp_path, text):
    dat = ComtradeFixture().build_dat().replace(f",4167,{COUNTS[5]:.0f},".encode(), f",4167,{text},".encode())
    record = ComtradeFixture().read_back(tmp_path, dat=dat)
    assert np.flatnonzero(np.isnan(record.channels[0].values)).tolist() == [5]
    assert record.times == pytest.approx(TIMES)


@pytest.mark.parametrize(
    ("options", "marker"),
    [
        ({"data_format": "BINARY"}, -(2**15)),
        ({"data_format": "BINARY32"}, -(2**31)),
        ({"data_format": "FLOAT32"}, -3.4028235e38),
        ({"data_format": "FLOAT32"}, np.nan),
        ({**REVISION_1991, "data_format": "BINARY"}, -1),
    ],
)
def test_missing_binary_values(tmp_path, options, marker):
    fixture = ComtradeFixture(**options)
    fixture.counts[5] = marker
    fixture.counts[10:13] = [260, -1, -255]
    assert np.flatnonzero(np.isnan(fixture.read_back(tmp_path).channels[0].values)).tolist() == [5]


KEPT_INDICES = np.r_[0:40, 52:SAMPLE_COUNT]


@pytest.mark.parametrize(
    "options",
    [
        {"timestamps": np.rint(TIMES * 1e6)[KEPT_INDICES]},
        {"timestamps": np.rint(TIMES * 1e6)[KEPT_INDICES], **TIMESTAMPS_ONLY},
        {"timestamps": np.zeros(SAMPLE_COUNT), "numbers": KEPT_INDICES + 1},
    ],
)
def test_undeclared_gaps(tmp_path, options):
    record = ComtradeFixture(counts=COUNTS[KEPT_INDICES], **options).read_back(tmp_path)
    assert record.times == pytest.approx(TIMES[KEPT_INDICES], abs=1e-6)
    assert record.breaks == (40,)


def test_restarting_timestamps_mark_a_join(tmp_path):
    record = ComtradeFixture(timestamps=np.rint(TIMES * 1e6)[np.arange(SAMPLE_COUNT) % 60]).read_back(
        tmp_path
    )
    assert record.times == pytest.approx(TIMES)
    assert record.breaks == (60,)


@pytest.mark.parametrize("fast_steps", [99, 100])
def test_several_rates(tmp_path, fast_steps):
    times = np.cumsum([0] + [1 / 1200] * fast_steps + [1 / 50] * (SAMPLE_COUNT - 1 - fast_steps))
    record = ComtradeFixture(rates="2\n1200,100\n50,120", timestamps=np.rint(times * 1e6)).read_back(tmp_path)
    assert record.times == pytest.approx(times, abs=1e-5)
    assert record.breaks == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"current": "1,Ia,A,,A,0,5,2,0,-32767,32767,1200,5,S"}, "line 3: .*decimal points"),
        ({**REVISION_1991, "current": "1,Ia,A,,A,0,5,2,0,0,0,0,4095"}, "line 3: .*decimal points"),
        ({"rates": "1\n1200,99999999999"}, "the limits are"),
        ({"rates": "99999999\n1200,120"}, "sample rates; the limit"),
        ({"rates": "1\n-5,120"}, "out of range"),
        ({**TIMESTAMPS_ONLY, "timestamps": np.zeros(SAMPLE_COUNT)}, "neither a sample rate nor timestamps"),
    ],
)
def test_invalid_configurations(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ComtradeFixture(**options).read_back(tmp_path)


@pytest.mark.parametrize(
    ("declared", "written"), [("BINARY32", "BINARY"), ("BINARY", "ASCII"), ("ASCII", "BINARY")]
)
def test_data_of_another_format_are_refused(tmp_path, declared, written):
    with pytest.raises(InputError, match="belong"):
        ComtradeFixture(data_format=declared).read_back(
            tmp_path, dat=ComtradeFixture(data_format=written).build_dat()
        )


def test_status_channels_only(tmp_path):
    cfg = b"a,b,1999\n1,0A,1D\n1,Trip,,,0\n50\n1\n1200,120\n1/1/20,0:0:0\n1/1/20,0:0:0\nASCII\n"
    with pytest.raises(InputError, match="no current channel"):
        ComtradeFixture().read_back(tmp_path, cfg)


def test_either_file_names_the_record(tmp_path):
    ComtradeFixture().read_back(tmp_path)
    assert_record_intact(read_record(tmp_path / "x.DAT"))
    assert find_records([tmp_path, tmp_path / "x.DAT"]) == [tmp_path / "x.cfg"]
    (tmp_path / "x.cfg").unlink()
    with pytest.raises(InputError, match=r"no x\.cfg beside it"):
        read_record(tmp_path / "x.DAT")


def test_written_record_matches_reference_reader(tmp_path):
    values = np.where(np.arange(SAMPLE_COUNT) == 9, np.nan, AMPERES)
    write_comtrade(tmp_path / "x.cfg", [Channel(1, "Ia, true", "A", values, 1200, 5, False)], 1200, 50, "a,b")
    reference, record = comtrade.load(str(tmp_path / "x.cfg")), read_record(tmp_path / "x.cfg")
    for times, analog in ((reference.time, reference.analog[0]), (record.times, record.channels[0].values)):
        assert np.array(times) == pytest.approx(TIMES, abs=1e-7)
        assert np.array(analog) == pytest.approx(values, abs=0.003, nan_ok=True)
    assert (record.channels[0].primary, record.channels[0].secondary, record.frequency) == (1200, 5, 50)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["abb_float32", "binary32", "ge_c60", "ge850_load", "ieee_sample", "line_275kV"]
)
def test_field_records_match_reference_reader(shared, name):
    path = shared / "records" / f"{name}.cfg"
    reference, record = comtrade.load(str(path), encoding="utf-8"), read_record(path)
    assert record.times[-1] == pytest.approx(reference.time[-1] - reference.time[0], abs=2e-4)
    for values, channel in zip(reference.analog, record.channels, strict=True):
        np.testing.assert_allclose(channel.values, values, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("data_format", "value", "is_missing"),
    [("ASCII", 99_999, False), ("ASCII", 999_999, True), ("BINARY", -32768, False), ("BINARY", -1, True)],
)
def test_1991_has_its_own_missing_value_markers(tmp_path, data_format, value, is_missing):
    fixture = ComtradeFixture(**REVISION_1991, data_format=data_format)
    fixture.counts[5] = value
    expected = np.nan if is_missing else 0.5 * value + 2
    assert fixture.read_back(tmp_path).channels[0].values[5] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("minus", ["\u2212", "\u2013", "\uff0d"])
def test_unicode_minus_signs(tmp_path, minus, encoding):
    fixture = ComtradeFixture(current="1,Ia,A,,A,-5e-1,2,0,-32767,32767,1200,5,S", counts=-COUNTS)
    texts = fixture.build_cfg(), fixture.build_dat().decode()
    assert_record_intact(
        fixture.read_back(tmp_path, *(text.replace("-", minus).encode(encoding) for text in texts))
    )


def test_unknown_character_is_not_dropped_from_a_value(tmp_path):
    dat = ComtradeFixture().build_dat().replace(b",4167,", ",4167,±".encode())
    assert np.flatnonzero(
        np.isnan(ComtradeFixture().read_back(tmp_path, dat=dat).channels[0].values)
    ).tolist() == [5]


def test_quoted_values(tmp_path):
    dat = re.sub(rb"[-\d]+", rb'"\g<0>"', ComtradeFixture().build_dat())
    assert_record_intact(ComtradeFixture().read_back(tmp_path, dat=dat))


def test_skew_is_in_microseconds(tmp_path):
    record = ComtradeFixture(current="1,Ia,A,,A,0.5,2,277.5,-32767,32767,1200,5,S").read_back(tmp_path)
    assert [channel.skew_s for channel in record.channels] == pytest.approx([277.5e-6, 0])


def write_current(directory, values=AMPERES):
    write_comtrade(directory / "x.cfg", [Channel(1, "Ia", "A", values)], 1200, 50, "test")


def test_writer_replaces_its_own_pair(tmp_path):
    write_current(tmp_path, np.where(TIMES > 0.05, np.nan, -AMPERES))
    write_current(tmp_path)
    assert read_record(tmp_path / "x.cfg").channels[0].values == pytest.approx(AMPERES, abs=0.003)


@pytest.mark.parametrize("name", ["x.dat", "x.DAT", "X.Dat"])
@pytest.mark.parametrize("cfg_origin", ["none", "recorder", "ctgen"])
@pytest.mark.parametrize(
    "data",
    [b"notes", ComtradeFixture().build_dat(), ComtradeFixture().build_dat().replace(b",7,0", b"")],
    ids=len,
)
def test_writer_keeps_a_foreign_data_file(tmp_path, name, cfg_origin, data):
    if cfg_origin == "ctgen":
        write_current(tmp_path)
    elif cfg_origin == "recorder":
        (tmp_path / "x.cfg").write_text(ComtradeFixture().build_cfg())
    (tmp_path / name).write_bytes(data)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="not part of a record that ctgen wrote"):
        write_current(tmp_path, -AMPERES)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
