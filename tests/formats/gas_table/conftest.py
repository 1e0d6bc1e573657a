import pytest

from ctgen.formats.gas_table.reading import read_gas_table


@pytest.fixture
def read_lines(tmp_path):
    def read_csv(*lines):
        (tmp_path / "gases.csv").write_text("\n".join(lines), "utf-8")
        return read_gas_table(tmp_path / "gases.csv")

    return read_csv
