"""The report's plots, as PNG files in memory."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from espnet_avsr.io.table_formats import Number
from espnet_avsr.text.tokens import SPACE

type Confusions = Mapping[tuple[str, str], float]  # errors by (spoken, recognised) letter; "" is no letter

_DOTS_PER_INCH = 110
_MARKERS = "osD^vP<X>h"
_LINEAR_BELOW_WER = 2  # percent; a logarithmic axis has no place for 0
_WER_TICKS = (0, 1, 2, 5, 10, 20, 50, 100)
_LETTERS_SHOWN = 20


@rc_context({"text.parse_math": False})  # a system's title can hold a $
def wer_against_snr(labels: Sequence[str], curves: Mapping[str, Sequence[Number]], emphasised: str) -> bytes:
    """`curves` has each system's WER at each of `labels`, by its title."""
    figure = Figure((8, 4.6), layout="constrained")
    axes = figure.subplots()
    lines: list[Any] = []
    for (title, rates), marker in zip(curves.items(), cycle(_MARKERS)):
        style = {"color": "black", "linewidth": 2.4, "zorder": 3} if title == emphasised else {"linewidth": 1.2}
        means = [rate.mean for rate in rates]
        deviations = [rate.deviation or 0 for rate in rates]
        lines.append(axes.errorbar(labels, means, deviations, marker=marker, capsize=2, **style))
    axes.set_yscale("symlog", linthresh=_LINEAR_BELOW_WER, linscale=0.4)
    lowest = min(rate.mean - (rate.deviation or 0) for rates in curves.values() for rate in rates)
    bottom = max((tick for tick in _WER_TICKS if tick < lowest), default=0)
    _, highest = axes.get_ylim()
    top = min((tick for tick in _WER_TICKS if tick >= highest), default=highest)
    axes.set_ylim(bottom, top)
    ticks = [tick for tick in _WER_TICKS if bottom <= tick <= top]
    axes.set_yticks(ticks, [str(tick) for tick in ticks])
    axes.set(xlabel="Signal to babble ratio", ylabel=f"WER, % (logarithmic above {_LINEAR_BELOW_WER})")
    axes.grid(alpha=0.3)
    figure.legend(lines, list(curves), loc="outside right center", frameon=False)
    return _png(figure)


@rc_context({"text.parse_math": False})  # a system's title can hold a $
def confusions(by_system: Mapping[str, Confusions]) -> bytes:
    """A matrix for each system. They share one colour scale, on which a cell with no error is white."""
    letters = _most_confused_letters(by_system)
    labels = [{"": "∅", SPACE: "␣"}.get(letter, letter) for letter in letters]
    matrices = {
        title: np.array([[counts.get((spoken, recognised), 0) for recognised in letters] for spoken in letters])
        for title, counts in by_system.items()
    }
    # On a linear scale the deletions of a few common letters would make all the other cells look empty.
    scale = PowerNorm(gamma=0.5, vmin=0, vmax=max(1, *(matrix.max() for matrix in matrices.values())))
    figure = Figure((1.2 + 4.6 * len(matrices), 4.9), layout="constrained")
    panels = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
        image = axes.imshow(np.ma.masked_equal(matrix, 0), cmap="YlOrRd", norm=scale)
        axes.set_xticks(range(len(letters)), labels)
        axes.set_yticks(range(len(letters)), labels)
        axes.set(title=title, xlabel="recognised", ylabel="spoken")
        axes.grid(alpha=0.15)
    ticks = MaxNLocator(6, integer=True)
    figure.colorbar(image, ax=list(panels), label="errors in one run (white: none)", ticks=ticks, shrink=0.8)
    return _png(figure)


def _most_confused_letters(by_system: Mapping[str, Confusions]) -> list[str]:
    errors_by_letter = defaultdict[str, float](float)
    for counts in by_system.values():
        for pair, count in counts.items():
            for letter in pair:
                errors_by_letter[letter] += count
    most_confused = sorted(errors_by_letter, key=lambda letter: -errors_by_letter[letter])[:_LETTERS_SHOWN]
    return sorted({"", *most_confused})


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return file.getvalue()
