"""A run as Markdown."""

from harness import markdown

from .results import Figures, Results, Verdict, figures, verdicts


def summary(results: Results) -> str:
    header = ["Workload", "Measure", "OneHop", "Against", "Its figure", "Ratio", "Target", "Met"]
    return markdown(header, [_verdict_row(results, each) for each in verdicts(results)])


def page(results: Results) -> str:
    parts = [
        "# OneHop against its peers",
        f"From `{results['command']}` on {results['hardware']}. Each server has one core and wrk another. "
        f"Figures are medians of {results['rounds']} interleaved rounds of {results['seconds']:g} s. "
        "Latency is at one connection, except where it says under load.",
        "## Targets",
        "Each measure is held against the peer that is best at it.",
        summary(results),
    ]
    header = ["Server", "Requests/s (range)", "p50, µs", "p99, µs", "p50 under load", "p99 under load"]
    for key, workload in results["workloads"].items():
        parts += [
            f"## {workload['title']}",
            f"The model is {workload['model']}. Load is {workload['connections']} connections.",
            markdown(
                [*header, "CPU, µs a request", "Best settings"], map(_figures_row, figures(results, key))
            ),
        ]
    rows = [
        [
            server["name"],
            f"{server['first_answer_s']:.2f} s",
            f"{server['resident_mb']:,.0f} MB",
            server["processes"],
            ", ".join(f"{name} {version}" for name, version in server["versions"].items()),
        ]
        for server in results["servers"].values()
    ]
    parts += [
        "## Start-up and memory",
        "Memory is summed over a server's processes, after the last round. A OneHop server holds one model, "
        "and a peer all those of its workloads.",
        markdown(["Server", "First answer", "Resident", "Processes", "Versions"], rows),
    ]
    return "\n\n".join(parts) + "\n"


def _verdict_row(results: Results, verdict: Verdict) -> list[str]:
    target = f"≥ {verdict.least:g}" if verdict.least else f"≤ {verdict.most:g}" if verdict.most else ""
    return [
        results["workloads"][verdict.workload]["title"],
        verdict.measure,
        f"{verdict.ours:,.0f}",
        verdict.against,
        f"{verdict.theirs:,.0f}",
        f"{verdict.ratio:.2f}",
        target,
        {True: "yes", False: "**no**", None: ""}[verdict.met],
    ]


def _figures_row(each: Figures) -> list[str]:
    same = each.settings == each.lone_settings
    return [
        each.name,
        f"{each.per_second:,.0f} ({each.slowest:,.0f}-{each.fastest:,.0f})",
        *(f"{time:,.0f}" for time in (each.p50, each.p99, each.loaded_p50, each.loaded_p99, each.cpu)),
        each.settings if same else f"{each.settings}; alone, {each.lone_settings}",
    ]
