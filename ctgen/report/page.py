"""A self-contained HTML page. All values are escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ctgen.common.version import VERSION


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()
    """Without one, the first column names each row."""
    align: str = ""
    """A < or > for each column; all to the left if empty."""

    @property
    def cells(self) -> list[list[tuple[str, str, object]]]:
        """The tag, the CSS class and the value of each cell."""
        return [
            [
                (
                    "th" if (row_index if self.header else index) == 0 else "td",
                    "right" if self.align[index : index + 1] == ">" else "left",
                    value,
                )
                for index, value in enumerate(row)
            ]
            for row_index, row in enumerate([self.header, *self.rows] if self.header else self.rows)
        ]


@dataclass(frozen=True)
class Bars:
    values: dict[str, int]


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    @property
    def data_url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


Block = str | Table | Bars | Picture
"""A string is a paragraph."""


def render_page(title: str, summary: str, sections: dict[str, Sequence[Block]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template("page.html.j2")
    typed = {
        heading: [("str" if isinstance(block, str) else type(block).__name__, block) for block in blocks]
        for heading, blocks in sections.items()
        if blocks
    }
    return template.render(title=title, summary=summary, sections=typed, version=VERSION)
