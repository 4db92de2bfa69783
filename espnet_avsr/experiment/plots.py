"""The report's pictures."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from espnet_avsr.io.table_formats import Number
from espnet_avsr.text.tokens import SPACE

_LETTERS_SHOWN = 20


@rc_context({"text.parse_math": False})
def wer_against_snr(levels: Sequence[str], systems: Mapping[str, Sequence[Number]], bold: str | None) -> bytes:
    figure = Figure((8, 4.6), layout="constrained")
    axes, lines = figure.subplots(), list[Any]()
    for (title, rates), marker in zip(systems.items(), cycle("osD^vP<X>h")):
        style = {"color": "black", "linewidth": 2.4, "zorder": 3} if title == bold else {"linewidth": 1.2}
        spread = [rate.deviation or 0 for rate in rates]
        lines.append(axes.errorbar(levels, [rate.mean for rate in rates], spread, marker=marker, capsize=2, **style))
    # Linear below 2%, so that a rate of 0 has a place.
    axes.set_yscale("symlog", linthresh=2, linscale=0.4)
    ticks = [0, 1, 2, 5, 10, 20, 50, 100]
    axes.set_ylim(0, top := axes.get_ylim()[1])
    axes.set_yticks([tick for tick in ticks if tick <= top], [str(tick) for tick in ticks if tick <= top])
    axes.set(xlabel="Signal to babble ratio", ylabel="WER, % (logarithmic above 2)")
    axes.grid(alpha=0.3)
    figure.legend(lines, list(systems), loc="outside right center", frameon=False)
    return _png(figure)


@rc_context({"text.parse_math": False})
def confusions(systems: Mapping[str, Mapping[tuple[str, str], float]]) -> bytes:
    """The letters that take part in most errors, on one colour scale."""
    involved = defaultdict[str, float](float)
    for counts in systems.values():
        for (said, heard), count in counts.items():
            involved[said] += count
            involved[heard] += count
    letters = sorted({"", *sorted(involved, key=lambda letter: -involved[letter])[:_LETTERS_SHOWN]})
    labels = [{"": "∅", SPACE: "␣"}.get(letter, letter) for letter in letters]
    figure = Figure((1 + 4.6 * len(systems), 4.9), layout="constrained")
    most = max(max(counts.values(), default=0) for counts in systems.values())
    for axes, (title, counts) in zip(figure.subplots(1, len(systems), squeeze=False)[0], systems.items(), strict=True):
        cells = [[counts.get((said, heard), 0) for heard in letters] for said in letters]
        image = axes.imshow(cells, cmap="Blues", vmin=0, vmax=most)
        axes.set_xticks(range(len(letters)), labels)
        axes.set_yticks(range(len(letters)), labels)
        axes.set(title=title, xlabel="recognised", ylabel="said")
    figure.colorbar(image, ax=figure.axes, label="errors in a run", shrink=0.8)
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
    return file.getvalue()
