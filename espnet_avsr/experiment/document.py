"""A report's sections, and writing them as Markdown, HTML, CSV and LaTeX."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from espnet_avsr.io.files import write_lines
from espnet_avsr.io.table_formats import Table, escape_markdown
from espnet_avsr.io.templates import render


@dataclass(frozen=True)
class Paragraph:
    """A legend explains its section's table, and goes into that table's caption in LaTeX."""

    text: str
    style: Literal["plain", "answer", "warning", "legend"] = "plain"


@dataclass(frozen=True)
class Plot:
    name: str
    description: str
    png: bytes

    @property
    def data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Paragraph | Table | Plot]


def write_document(folder: Path, sections: Sequence[Section]) -> None:
    """The first section's title is the document's."""
    write_lines(folder / "report.md", _markdown(sections))
    write_lines(folder / "report.html", [render("report.html", sections=sections)])
    write_lines(folder / "tables.tex", _latex(sections))
    for section in sections:
        for part in section.parts:
            if isinstance(part, Plot):
                (folder / f"{part.name}.png").write_bytes(part.png)
            elif isinstance(part, Table):
                part.write_csv(folder / f"{part.name}.csv")


def _markdown(sections: Sequence[Section]) -> Iterator[str]:
    for number, section in enumerate(sections):
        heading = "#" if number == 0 else "\n##"
        yield f"{heading} {escape_markdown(section.title)}"
        for part in section.parts:
            yield ""
            if isinstance(part, Table):
                yield part.markdown()
            elif isinstance(part, Plot):
                yield f"![{part.description}]({part.name}.png)"
            elif part.style == "answer":
                yield f"**{escape_markdown(part.text)}**"
            else:
                yield escape_markdown(part.text)


def _latex(sections: Sequence[Section]) -> Iterator[str]:
    yield "% These need the booktabs package, and for Kazakh letters a Unicode engine such as XeLaTeX."
    for section in sections:
        legends = [part.text for part in section.parts if isinstance(part, Paragraph) and part.style == "legend"]
        for part in section.parts:
            if isinstance(part, Table):
                yield ""
                yield part.latex(caption=" ".join([f"{section.title}.", *legends]))
