"""Write docs/performance.md's tables and chart from pytest-benchmark's JSON: `python bench/report.py FILE`."""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
STEP_BASELINE, LEARN_BASELINE = "Gymnasium NumPy CartPole", "plain Numba loop"


class Results:
    def __init__(self, path):
        self.run = json.loads(Path(path).read_text(encoding="utf-8"))
        self.groups = defaultdict(lambda: defaultdict(dict))
        for each in self.run["benchmarks"]:
            noted = each["extra_info"] | {"seconds": each["stats"]["median"]}
            row, column = noted.get("row", each["name"]), noted.get("column", "")
            self.groups[each["group"]][row][column] = noted | {"rate": noted.get("work", 0) / noted["seconds"]}

    def rate(self, group, row, column=""):
        return self.groups[group][row][column]["rate"]


def figure(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def millions(noted):
    return figure(noted["rate"] / 1e6)


def duration(noted):
    return f"{figure(noted['seconds'] * 1e3)} ms" if noted["seconds"] < 1 else f"{figure(noted['seconds'])} s"


def with_memory(noted):
    return f"{duration(noted)}, {figure(noted['bytes'] / 1e6)} MB"


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def grid(results, group, corner, show, title=str):
    rows = results.groups[group]
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    body = [[name, *(show(row[column]) if column in row else "" for column in columns)] for name, row in rows.items()]
    return table([corner, *map(title, columns)], body)


def machine(results):
    info, run = results.run["machine_info"], results.run
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    cpu = info["cpu"]
    chip = f"{cpu.get('brand_raw', info['machine'])} (family {cpu.get('family')}, model {cpu.get('model')})"
    skipped = "".join(f"\n- Skipped: {reason}." for reason in run["skipped"])
    return (
        f"- {run['cores']} cores of {chip}, {info['system']}, Python {info['python_version']}.\n- {versions}.{skipped}"
    )


def ratios(results):
    rate, rows = results.rate, []
    stepping = [("Warehouse", 20), ("DeliveryTruck", 12), ("Taxi", 8), ("CartPole", 6)]
    for what, target, group, ours, theirs in [
        ("Learning, 4,096 runs, to the plain Numba loop", 8, "learning", ["gridrl"], [LEARN_BASELINE]),
        ("Learning, two threads to one", 1.7, "learning", ["gridrl, two threads"], ["gridrl, one thread"]),
        ("SARSA to Q-learning", 1 / 1.5, "learning", ["gridrl, SARSA"], ["gridrl"]),
        ("Expected SARSA to Q-learning", 1 / 1.5, "learning", ["gridrl, Expected SARSA"], ["gridrl"]),
        ("One table, two threads to one", 1, "one table", ["classic floor", 2], ["classic floor", 1]),
        (
            "CartPole learning to a Python loop",
            500,
            "cartpole learning",
            ["gridrl, 256 runs"],
            ["Python loop over Gymnasium"],
        ),
        *(
            (
                f"Stepping 4,096 {name}s, to Gymnasium's NumPy CartPole",
                target,
                "stepping",
                [f"gridrl {name}", 4096],
                [STEP_BASELINE, 4096],
            )
            for name, target in stepping
        ),
        (
            "Stepping 262,144, all threads to one",
            1,
            "stepping",
            ["gridrl Warehouse", 262_144],
            ["gridrl Warehouse, one thread", 262_144],
        ),
        (
            "1,000 warehouse routes, to Dijkstra",
            1 / 5,
            "scenarios",
            *(["warehouse-10-20-10-2-1, 1,000 rows", each] for each in ("gridrl", "Dijkstra")),
        ),
        ("Two Dask workers to two threads", 1 / 1.25, "cluster", ["two one-thread workers"], ["two threads"]),
    ]:
        if ours[0] in results.groups[group]:
            ratio = rate(group, *ours) / rate(group, *theirs)
            rows.append(
                [
                    what,
                    f"**{figure(ratio)}**",
                    f"{target:.2g}" if target < 10 else target,
                    "met" if ratio >= target else "short",
                ]
            )
    return table(["Ratio of speeds", "Measured", "Target", ""], rows)


def solving(results):
    rows = []
    for name, noted in ((name, row[""]) for name, row in results.groups["solving"].items()):
        scores = noted["scores"]
        reached = f"{sum(score >= noted['target'] - 1e-9 for score in scores)} of {len(scores)}"
        rows.append([name, noted["target"], reached, f"{min(scores):.4g} to {max(scores):.4g}", duration(noted)])
    return table(["World", "Target", "Seeds that reach it", "Scores", "Time a seed"], rows)


def neural(results):
    rows = []
    for learner in ("table", "network"):
        if seeds := [row[""] for name, row in results.groups["neural"].items() if learner in name]:
            scores, steps, seconds = ([noted[key] for noted in seeds] for key in ("score", "steps", "seconds"))
            spread = [
                f"{figure(median(each))} ({figure(min(each))} to {figure(max(each))})"
                for each in (scores, steps, seconds)
            ]
            rows.append([learner, len(seeds), *spread])
    return table(["Learner", "Seeds", "Score", "Steps", "Seconds"], rows)


def chart(results):
    picture = Figure((11, 5), layout="constrained")
    panels = (
        ("stepping", 4096, "steps a second, 4,096 environments"),
        ("learning", "", "TD updates a second, 4,096 runs"),
    )
    for axes, (group, column, title) in zip(picture.subplots(1, 2), panels, strict=True):
        rates = {
            name: row[column]["rate"] / 1e6
            for name, row in results.groups[group].items()
            if column in row and "thread" not in name
        }
        names = sorted(rates, key=rates.get)
        colours = ["#1f77b4" if name.startswith("gridrl") else "#b0b0b0" for name in names]
        bars = axes.barh(names, [rates[name] for name in names], color=colours, log=True)
        axes.bar_label(bars, [figure(rates[name]) for name in names], padding=3)
        axes.set_xlabel(f"million {title}")
        axes.margins(x=0.12, y=0.02)
        axes.spines[["top", "right"]].set_visible(False)
    picture.savefig(DOCS / "images" / "race.png", dpi=100)


def main(path):
    results = Results(path)
    per_second = "million a second"
    blocks = {
        "machine": machine(results),
        "ratios": ratios(results),
        "stepping": grid(results, "stepping", "Environments:", millions, "{:,}".format),
        "single": grid(results, "single", "µs a step", lambda noted: figure(1e6 / noted["rate"])),
        "learning": grid(results, "learning", "Learner", millions, lambda _: per_second),
        "one table": grid(results, "one table", f"Updates, {per_second}", millions, "threads={}".format),
        "cartpole learning": grid(results, "cartpole learning", "CartPole", millions, lambda _: per_second),
        "time to optimal": grid(results, "time to optimal", "Learner", duration, "runs={}".format),
        "solving": solving(results),
        "neural": neural(results),
        "scenarios": grid(results, "scenarios", "Scenario", with_memory),
        "growth": grid(results, "growth", "Job", with_memory, "x {}".format),
        "start": grid(results, "start", "Command", duration, lambda _: "Time"),
        "cluster": grid(results, "cluster", "Sweep on", duration, lambda _: "Time"),
    }
    page = DOCS / "performance.md"
    marked = re.compile(r"(<!-- ([a-z ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    text = marked.sub(lambda found: f"{found[1]}{blocks[found[2]]}\n{found[3]}", page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
    chart(results)
    print(blocks["ratios"])


if __name__ == "__main__":
    main(sys.argv[1])
