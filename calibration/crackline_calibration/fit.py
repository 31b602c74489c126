"""What each calibration returns."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from crackline_kernels.array import Array


@dataclass(frozen=True)
class Fit:
    result: object
    report: str
    picture: Figure
    refusal: str | None = None


def plot(x_label: str, panels: dict[str, tuple[Array, Array, str]]) -> Figure:
    """Draw one panel for each label, from its (x, y, Matplotlib format)."""
    figure = Figure(figsize=(11, 1 + 2.2 * len(panels)), layout="constrained")
    rows = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, (x, y, style)) in zip(rows, panels.items(), strict=True):
        axes.plot(x, y, style, linewidth=0.8)
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
    rows[-1].set_xlabel(x_label)
    return figure


def first_fault(faults: dict[str, object]) -> str | None:
    return next((text for text, present in faults.items() if present), None)
