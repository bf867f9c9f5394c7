"""Writes the generated parts of docs/performance.md. See scripts/performance-report."""

import argparse
import importlib
import re
import tempfile
from pathlib import Path

import figures
import llama_8b
import matplotlib
import peer_counts
import published
from figures import BATCH, DEPTH, PAIRED_CACHES
from llama_8b import TARGETS
from matplotlib.figure import Figure

from harness.paths import ROOT
from harness.store import Store

PAGE = ROOT / "docs" / "performance.md"
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [f"| {' | '.join(row)} |\n" for row in [header, *rows]]
    return lines[0] + "|---" * len(header) + "|\n" + "".join(lines[1:])


def number(value):
    return f"{value:.2f}".rstrip("0").rstrip(".")


def cell(figure):
    text = number(figure.value)
    if figure.at_most is not None:
        text += f" (≤ {number(figure.at_most)})"
    elif figure.at_least is not None:
        text += f" (≥ {number(figure.at_least)})"
    return text if figure.holds else f"**{text}**"


def rows_of(columns):
    return [[row[0].name, *map(cell, row)] for row in zip(*columns, strict=True)]


def limits_table(store):
    rows = []

    def add(title, columns):
        rows.extend([[f"**{title}**", *[""] * len(TARGETS)], *rows_of(columns)])

    for weights, cache in PAIRED_CACHES.items():
        models = [figures.paired(store, target, weights) for target in TARGETS]
        add(f"{weights}, cache {cache}", map(figures.all_of, models))
    for weights in figures.CODEBOOKS:
        models = [llama_8b.Llama8B(store, target, weights) for target in TARGETS]
        add(weights, map(figures.of_codebook, models))
    return table(["Count (limit)", *TARGETS], rows)


def attention_table(store):
    columns = [figures.of_causal_attention(store, target) for target in TARGETS]
    return table(["Count (limit)", *TARGETS], rows_of(columns))


def peers_table(store):
    rows = []
    for target in TARGETS:
        model = figures.paired(store, target, "F16")
        projections, *_, down = figures.layer_matmuls(model)
        ours = [llama_8b.cycles_per_product(kernel) for kernel in (projections, down)]
        ours.append(figures.prefill_attention_cycles(model))
        names = ["matmul, depth 4096", "matmul, depth 14336", "attention, millions"]
        tasks = peer_counts.recorded()[target].values()
        for name, cycles, peers in zip(names, ours, tasks, strict=True):
            unit = 1e6 if "millions" in name else 1
            theirs = [f"{peer['cycles']['issue'] / unit:.2f}" for peer in peers.values()]
            tiles = next(iter(peers.values()))["configuration"]
            rows.append([target, name, f"{cycles / unit:.2f}", *theirs, tiles])
    return table(["Target", "Issue cycles", "ingot", *peers, "Triton's tiles"], rows)


def steps_table(store):
    rows = []
    for step in published.STEPS:
        test = step.counts(store)
        seconds = published.yardstick(test, step.target)
        _, ratio = published.worst_stall(test)
        rows.append(
            [
                step.model,
                step.target,
                test["test"],
                str(test["launches"]),
                f"{test['least_bytes'] / 1e9:.2f}",
                f"{1e3 * seconds:.2f}",
                f"{test['tokens'] * test['sequences'] / seconds:.0f}",
                f"{'**' * (ratio > published.STALL)}{ratio:.2f}{'**' * (ratio > published.STALL)}",
                published.PEERS.get((step.model, step.target, test["test"]), ""),
            ]
        )
    counted = ["Launches", "Least GB", "Yardstick, ms", "As tokens/s", "Modelled / bound"]
    return table(["Model", "Target", "Step", *counted, "Others' measured tokens/s"], rows)


def rounds_table(store):
    rows = []
    for name, target in published.ROUNDS:
        model = published.Published(store, name, target, has_draft_layer=True)
        for depth in published.ROUND_DEPTHS:
            tests = model.decode(1, depth), model.round(depth)
            step, round_ = (1e3 * published.yardstick(test, target) for test in tests)
            stalled = [
                t["modelled_seconds"] + t["launch_seconds"] + t["meeting_seconds"] for t in tests
            ]
            values = [step, round_, round_ / step, stalled[1] / stalled[0]]
            rows.append([name, target, str(depth), *(f"{value:.2f}" for value in values)])
    costs = ["Step, ms", "Round, ms", "Round in steps", "The same with modelled stalls"]
    return table(["Model", "Target", "Depth", *costs], rows)


def draw_roofline(store):
    """Work is counted in issue cycles and traffic in memory cycles, so one roof fits every card."""
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ingot", "font.size": 9}
    figure = Figure(figsize=(9, 3.4), layout="constrained", facecolor="white")
    figure.suptitle("Llama 3.1 8B in Q8_0: bounds from the simulator's counts, not measured speed")
    panels = figure.subplots(1, len(TARGETS), sharey=True)
    for target, panel in zip(TARGETS, panels, strict=True):
        model = figures.paired(store, target, "Q8_0")
        panel.loglog([0.02, 1, 100], [0.02, 1, 1], color="gray", linewidth=1)
        steps = {
            "decode": model.decode(1, DEPTH),
            f"decode x{BATCH}": model.decode(BATCH, DEPTH),
            "prefill 512": model.prefill(),
        }
        for index, (name, test) in enumerate(steps.items()):
            groups = {
                "linear": figures.in_each_layer(figures.products(test)),
                "attention": [figures.attention_kernel(test)],
            }
            for (role, kernels), marker in zip(groups.items(), "o^", strict=True):
                ratios = [figures.issue_share(kernel) for kernel in kernels]
                busy = [
                    min(ratio, 1) * kernel["fill"]
                    for ratio, kernel in zip(ratios, kernels, strict=True)
                ]
                panel.plot(ratios, busy, marker, color=f"C{index}", label=f"{name}, {role}")
        panel.set(title=target, xlabel="issue time / memory time")
    panels[0].set_ylabel("share of issue peak, times fill")
    panels[-1].legend(loc="lower right", fontsize=7)
    figure.savefig(PAGE.with_name("roofline.svg"), metadata={"Date": None, "Creator": None})


def write(store):
    makers = {
        "limits": limits_table,
        "attention": attention_table,
        "peers": peers_table,
        "steps": steps_table,
        "rounds": rounds_table,
    }
    text = GENERATED.sub(lambda part: part[1] + makers[part[2]](store) + part[3], PAGE.read_text())
    PAGE.write_text(text)
    draw_roofline(store)


def main():
    parser = argparse.ArgumentParser(prog="scripts/performance-report", description=__doc__)
    parser.add_argument("--peers", action="store_true", help="first count Triton and IREE anew")
    if parser.parse_args().peers:
        peer_counts.record([importlib.import_module(name) for name in ["peer_triton", "peer_iree"]])
    with tempfile.TemporaryDirectory() as folder:
        write(Store(Path(folder)))


if __name__ == "__main__":
    main()
