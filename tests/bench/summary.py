"""Prints the table of all saved benchmarks, and draws bench-results/chart.svg."""

import json

from handoffs import OURS, STREAMS
from matplotlib import pyplot, ticker
from measure import RESULTS, print_rows


def draw(races):
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tfplasma", "font.size": 10})
    figure, (latency, throughput) = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    streams = {size: races[f"A stream of {name}"] for name, size in STREAMS.items()}
    for name, marker in zip(streams[1024], "os^dvx", strict=True):
        style = {"label": name, "marker": marker, "linewidth": 2.5 if name == OURS else 1.2}
        seconds = {size: figures[name]["median"] for size, figures in streams.items()}
        latency.plot(list(seconds), [1e6 * s for s in seconds.values()], **style)
        throughput.plot(list(seconds), [size / s / 1e9 for size, s in seconds.items()], **style)
    latency.set(title="Time in µs: lower is better", yscale="log")
    latency.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    throughput.set(title="Throughput in GB/s: higher is better")
    for axes in (latency, throughput):
        axes.set_xscale("log", base=2)
        axes.set_xticks(list(streams), list(STREAMS))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *latency.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.suptitle("A stream of arrays from one Python process to another")
    figure.savefig(
        RESULTS / "chart.svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )


if __name__ == "__main__":
    saved = {path.stem: json.loads(path.read_text()) for path in sorted(RESULTS.glob("*.json"))}
    print_rows([row for results in saved.values() for row in results["figures"]])
    if "handoffs" in saved:
        draw(saved["handoffs"]["seconds"])
    print(f"\nThe JSON and the chart are in {RESULTS.name}/.")
