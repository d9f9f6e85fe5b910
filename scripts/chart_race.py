"""Draw docs/race.svg from the table of the race in docs/performance.md. Needs matplotlib."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| `(\w+)` \| [\d.]+ ms \| [\d.]+ ms \| ([\d.]+) \| ([\d.]+) \|", re.MULTILINE)


def main() -> None:
    found = ROW.findall((DOCS / "performance.md").read_text())
    rows = sorted((float(run), float(compiling), name) for name, compiling, run in found)
    runs, compiles, names = zip(*rows, strict=True)
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race"})
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    panels = zip(
        figure.subplots(1, 2, sharey=True), (runs, compiles), ("Run", "Compile"), strict=True
    )
    for axes, ratios, verb in panels:
        bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#3b6ea5")
        axes.bar_label(bars, [f"{ratio:g}" for ratio in ratios], padding=3, fontsize=8)
        axes.set(xscale="log", xlim=(1, 1.8 * max(ratios)), title=verb)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("times faster than XLA", fontsize="medium")
    figure.savefig(DOCS / "race.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
