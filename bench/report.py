"""Write the tables of docs/performance.md and the README from a whole run: `python bench/report.py FILE`.

The file is one that pytest-benchmark saved, with --benchmark-json or --benchmark-autosave.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

ROOT = Path(__file__).parent.parent
OURS = ("gridrl", "train")  # how the names of gridrl's own racers begin


def figure(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def spread(values, show=figure):
    middle = show(median(values))
    return middle if len(values) == 1 else f"{middle} ({show(min(values))} to {show(max(values))})"


def rates(record):
    return [work / seconds for work, seconds in zip(record["work"], record["seconds"], strict=True)]


def millions(record):
    return spread([rate / 1e6 for rate in rates(record)])


def microseconds(record):
    return spread([1e6 / rate for rate in rates(record)])


def duration(record):
    scale, unit = (1e3, "ms") if median(record["seconds"]) < 1 else (1, "s")
    middle, _, rest = spread([scale * seconds for seconds in record["seconds"]]).partition(" ")
    return f"{middle} {unit} {rest}".strip() + (f", {figure(record['bytes'] / 1e6)} MB" if "bytes" in record else "")


def strongest_peer(racers):
    peers = [name for name in racers if not name.startswith(OURS)]
    return max(peers, key=lambda name: median(rates(racers[name])))


def speed_ratio(racers, peer=None, ours=None):
    """The median over the rounds of gridrl's speed over the peer's, by default the strongest."""
    ours = ours or next(name for name in racers if name.startswith(OURS))
    return median(
        a / b for a, b in zip(rates(racers[ours]), rates(racers[peer or strongest_peer(racers)]), strict=True)
    )


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def by_case(cases, corner, show, compare=True):
    """A row for each case, and a column for each racer."""
    names = list(dict.fromkeys(name for racers in cases.values() for name in racers))
    names.sort(key=lambda name: not name.startswith(OURS))
    rows = [
        [case, *(show(racers[name]) if name in racers else "" for name in names)]
        + ([f"**{figure(speed_ratio(racers))}**"] if compare else [])
        for case, racers in cases.items()
    ]
    return table([corner, *names] + ["Ratio"] * compare, rows)


def by_racer(cases, corner, show):
    """For one case with many racers, the fastest first."""
    [racers] = cases.values()
    rows = [
        [name, show(record), "" if name.startswith(OURS) else f"**{figure(speed_ratio(racers, name))}**"]
        for name, record in sorted(racers.items(), key=lambda item: -median(rates(item[1])))
    ]
    return table(["", corner, "Ratio"], rows)


def listed(groups, names):
    rows = [
        [case, duration(record)] for name in names for case, each in groups[name].items() for record in each.values()
    ]
    return table(["Job", "Time"], rows)


def machine(run):
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    host, chip = run["machine_info"], run["machine_info"]["cpu"]
    hardware = f"{run['cores']} cores of {chip['brand_raw']} (family {chip.get('family')})"
    lines = f"{hardware}, {host['system']}, Python {host['python_version']}", versions
    return "\n".join(f"- {line}." for line in (*lines, *(f"Skipped: {why}" for why in run["skipped"])))


def solving(cases):
    rows = []
    for name, racers in cases.items():
        scores, threshold = racers["gridrl"]["scores"], racers["gridrl"]["target"]
        reached = f"{sum(score >= threshold - 1e-9 for score in scores)} of {len(scores)}"
        rows.append([name, threshold, reached, spread(scores, "{:.4g}".format), duration(racers["gridrl"])])
    return table(["World", "Solved at", "Seeds that solve it", "Score", "Time a seed"], rows)


def scored(cases, key, title):
    rows = [
        [f"{case}: {name}", spread(record[key]), spread([work / 1e6 for work in record["work"]]), duration(record)]
        for case, racers in cases.items()
        for name, record in racers.items()
    ]
    return table(["", title, "Million updates", "Time a seed"], rows)


def with_figures(cases):
    """A row for each case, with the figures that its test recorded, and its time."""
    records = {case: racers["gridrl"] for case, racers in cases.items()}
    titles = [*next(iter(records.values()), {"figures": ()})["figures"]]
    rows = [
        [case, *(spread(values, _four_digits) if values else "" for values in each["figures"].values()), duration(each)]
        for case, each in records.items()
    ]
    return table(["", *titles, "Time"], rows)


def _four_digits(number):
    return figure(number) if number >= 1000 else f"{number:.4g}"


def whole_figure(cases):
    racers = cases["figure 7.2"]
    runs = racers["gridrl"]["work"][0]
    return by_racer(cases, "Seconds", lambda record: spread([runs / rate for rate in rates(record)]))


def headline_rows(groups):
    """For the groups that were raced beside a peer."""
    jobs = {
        "answers": "Time to an answer, with importing and compiling",
        "learning peers": "Q-learning, 1,024 runs",
        "methods": "Other methods, each beside a loop of its own",
        "stepping": "Stepping 4,096 environments",
        "rware": "Stepping 4,096 multi-robot warehouses",
        "minigrid ports": "Stepping 4,096 MiniGrids",
        "planning": "Exact values",
        "scenarios": "Learning a scenario's routes",
        "big maps": "Learning one route on a big map",
        "fleet environment": "Stepping 64 fleets of 32 robots",
    }
    rows = []
    for group, job in jobs.items():
        cases = [racers for racers in groups[group].values() if not all(name.startswith(OURS) for name in racers)]
        if not cases:
            continue
        ratios = [
            speed_ratio(racers, ours=name)
            for racers in cases
            for name in racers
            if name.startswith(OURS) and "one thread" not in name
        ]
        ends = " to ".join(dict.fromkeys(f"{float(f'{ratio:.2g}'):g}" for ratio in (min(ratios), max(ratios))))
        rows.append([job, "; ".join(dict.fromkeys(map(strongest_peer, cases))), len(ratios), ends])
    return rows


def chart(groups):
    picture = Figure((11, 4), layout="constrained")
    panels = (
        (groups["learning peers"]["classic floor"], "Q-learning updates a second, classic floor"),
        (groups["stepping"]["CartPole"], "steps a second, 4,096 CartPoles"),
    )
    for axes, (racers, title) in zip(picture.subplots(1, 2), panels, strict=True):
        speeds = dict(sorted(((name, median(rates(each)) / 1e6) for name, each in racers.items()), key=lambda x: x[1]))
        colours = ["#1f77b4" if name.startswith(OURS) else "#b0b0b0" for name in speeds]
        bars = axes.barh(list(speeds), speeds.values(), color=colours, log=True)
        axes.bar_label(bars, list(map(figure, speeds.values())), padding=3)
        axes.set_xlabel(f"million {title}")
        axes.margins(x=0.12, y=0.02)
        axes.spines[["top", "right"]].set_visible(False)
    picture.savefig(ROOT / "docs/images/race.png", dpi=100)


def grouped(records):
    """By group, case and racer."""
    groups = defaultdict(lambda: defaultdict(dict))
    for record in records:
        groups[record["group"]][record["case"]][record["name"]] = record
    return groups


def main(path):
    run = json.loads(Path(path).read_text(encoding="utf-8"))
    groups = grouped(each["extra_info"] for each in run["benchmarks"])
    updates, steps = "Million steps learned a second", "Million steps a second"
    blocks = {
        "machine": machine(run),
        "headlines": table(
            ["Job", "Strongest peer", "Cases", "gridrl's speed, times the peer's"], headline_rows(groups)
        ),
        "learning peers": by_racer(groups["learning peers"], updates, millions),
        "learning": by_case(groups["learning"], updates, millions),
        "methods": by_case(groups["methods"], updates, millions),
        "figure": whole_figure(groups["figure"]),
        "time to optimal": by_case(groups["time to optimal"], "", duration),
        "solving": solving(groups["solving"]),
        "chance": scored(groups["chance"], "gaps", "Gap"),
        "neural": scored(groups["neural"], "scores", "Score"),
        "stepping": by_case(groups["stepping"], steps, millions),
        "batch sizes": by_case(groups["batch sizes"], steps, millions),
        "single": by_case(groups["single"], "µs a step", microseconds),
        "rware": by_racer(groups["rware"], steps, millions),
        "robots": by_case(groups["robots"], "Million robot steps a second", millions, compare=False),
        "minigrid": by_case(groups["minigrid"], steps, millions),
        "minigrid ports": by_case(groups["minigrid ports"], steps, millions),
        "opening": listed(groups, ["pools", "seeding"]),
        "planning": by_case(groups["planning"], "", duration),
        "other questions": by_case(groups["other questions"], "", duration),
        "building": by_case(groups["building"], "", duration, compare=False),
        "scoring": by_case(groups["scoring"], "", duration, compare=False),
        "scenarios": by_case(groups["scenarios"], "", duration),
        "big maps": by_case(groups["big maps"], "", duration),
        "orders": by_case(groups["orders"], "", duration),
        "pick lists": listed(groups, ["pick lists", "stops"]),
        "first plans": by_case(groups["first plans"], "", duration),
        "plan costs": with_figures(groups["plan costs"]),
        "traffic": with_figures(groups["traffic"]),
        "robot steps": by_case(groups["robot steps"], "Million robot steps a second", millions, compare=False),
        "large fleet": with_figures(groups["large fleet"]),
        "fleet environment": by_case(groups["fleet environment"], "Million robot steps a second", millions),
        "growth": by_case(groups["growth"], "", duration, compare=False),
        "answers": by_case(groups["answers"], "", duration),
        "start": listed(groups, ["set-up", "start"]),
        "cluster": by_case(groups["cluster"], "", duration, compare=False),
    }
    marked = re.compile(r"(<!-- ([a-z ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs/performance.md", ROOT / "README.md"):
        text = marked.sub(lambda found: f"{found[1]}{blocks[found[2]]}\n{found[3]}", page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8")
    chart(groups)


if __name__ == "__main__":
    main(sys.argv[1])
