"""`onehop loadtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..core.errors import InputError
from ..core.extras import require

if TYPE_CHECKING:
    from ..service.loadtest import Search, Trial

LIMIT_MISSED = 3  # exit status; 1 means that the test could not run, and 2 a mistyped option


def loadtest(
    url: Annotated[str, typer.Argument(help="The server, such as http://127.0.0.1:8000.")],
    rate: Annotated[float, typer.Option(help="Requests a second; with --find-max, the first rate.")] = 500,
    duration: Annotated[
        float | None, typer.Option(help="Seconds at each rate.  [default: 10, or 3 with --find-max]")
    ] = None,
    p99: Annotated[float | None, typer.Option(help="Limit on the 99th percentile, in milliseconds.")] = None,
    max_errors: Annotated[float, typer.Option(help="Limit on failed requests, in percent.")] = 0,
    find_max: Annotated[
        bool, typer.Option("--find-max", help="Search for the highest rate within the limits.")
    ] = False,
    max_rate: Annotated[float, typer.Option(min=1, help="The search goes no higher.")] = 100_000,
    shape: Annotated[
        Literal["features", "id", "new", "sparse", "mixed"],
        typer.Option(help="Id and features, id alone, features and neighbors, sparse, or the first three."),
    ] = "features",
    batch: Annotated[int, typer.Option(min=1, max=65_536, help="Nodes, or graphs, in each request.")] = 1,
    model: Annotated[str | None, typer.Option(help="Needed when the server has several.")] = None,
    samples: Annotated[int, typer.Option(min=1, max=100_000, help="Stored nodes to rotate through.")] = 1000,
    requests: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Replay this JSON Lines file, one body a line.")
    ] = None,
    route: Annotated[str, typer.Option(help="Where the bodies are posted.")] = "/predict",
    key: Annotated[str | None, typer.Option(envvar="ONEHOP_READ_KEY", help="The server's API key.")] = None,
    arrivals: Annotated[
        Literal["even", "poisson"], typer.Option(help="Evenly spaced, or at random as independent users are.")
    ] = "even",
    connections: Annotated[int, typer.Option(min=1, max=4096, help="The most requests in flight.")] = 128,
    warmup: Annotated[float, typer.Option(help="Seconds of uncounted load before each rate.")] = 1,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for a connection, then an answer.")] = 2,
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the results here.")] = None,
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw them in this .png or .svg.")] = None,
) -> None:
    """Measure latency at a fixed arrival rate, or find the highest rate under a p99 limit.

    Exits with status 3 when a limit is missed.
    """
    import orjson

    from ..service import loadtest as tool

    # Whatever can be refused is refused before the load, not after it.
    if find_max and p99 is None:
        raise InputError("--find-max needs a limit: add --p99 MILLISECONDS")
    if requests and (shape != "features" or batch != 1 or model):
        raise InputError("--requests sends the file as it is, so --shape, --batch and --model do not apply")
    if duration is None:
        duration = 3 if find_max else 10
    target = tool.Target(url, route, key)
    load = tool.Load(rate, duration, warmup, connections, timeout, arrivals)
    limits = tool.Limits(p99, max_errors)
    if plot:
        require("plot")
        from ..service.loadtest.plot import check_format

        check_format(plot)
    for output in filter(None, (json, plot)):
        if requests and output.resolve() == requests.resolve():
            raise InputError(f"{output} holds the requests; write the results to another file")
        output.parent.mkdir(parents=True, exist_ok=True)

    bodies = (
        tool.read_bodies(requests) if requests else tool.sample_bodies(target, shape, batch, model, samples)
    )
    mean_bytes = round(sum(map(len, bodies)) / len(bodies))
    print(f"POST {target.base}{target.route}: {len(bodies):,} bodies, {mean_bytes:,} bytes on average\n")
    print(
        _row("rate/s", "answers/s", "p50 ms", "p90 ms", "p99 ms", "p99.9 ms", "max ms", "errors"), flush=True
    )

    def run(load: tool.Load) -> tool.Trial:
        trial = tool.run_trial(target, bodies, load, limits)
        print(_figures(trial), flush=True)
        return trial

    result = tool.find_highest_rate(run, load, max_rate) if find_max else run(load)
    if isinstance(result, tool.Search):
        passed = result.best is not None
        _print_search(result)
    else:
        passed = not result.missed
        _print_findings(result)

    if json:
        report = {
            "url": target.base + target.route,
            "workload": {"file": str(requests)} if requests else {"shape": shape, "batch": batch},
            "limits": limits,
            "passed": passed,
        }
        if isinstance(result, tool.Search):
            report |= {"highest_rate": result.best and result.best.load.rate, "trials": result.trials}
        else:
            report |= {"trials": [result]}
        json.write_bytes(orjson.dumps(report, option=orjson.OPT_INDENT_2))
        print(f"Wrote {json}")
    if plot:
        from ..service.loadtest.plot import plot as draw

        draw(result, limits, plot)
        print(f"Wrote {plot}")
    if not passed:
        raise typer.Exit(LIMIT_MISSED)


def _row(*cells: str) -> str:
    return " ".join(f"{cell:>9}" for cell in cells)


def _figures(trial: "Trial") -> str:
    latency = trial.latency_ms
    row = _row(
        f"{trial.load.rate:,g}",
        f"{trial.throughput:,.{0 if trial.throughput >= 10 else 1}f}",
        *(f"{latency[name]:,.3f}" if latency else "-" for name in ("p50", "p90", "p99", "p99.9", "max")),
        f"{sum(failure.count for failure in trial.errors):,}",
    )
    return (
        row + ("  missed" if trial.missed else "") + ("  (generator)" if trial.generator_bottleneck else "")
    )


def _print_findings(trial: "Trial") -> None:
    print(f"\nAt {trial.load.rate:,g} a second, of {trial.requests:,} requests:")
    for failure in trial.errors:
        print(f"  {failure.count:,} failed: {failure.kind} {failure.example or ''}".rstrip())
    if trial.waited_for_connection:
        print(
            f"  {trial.waited_for_connection:,} waited for one of {trial.load.pool_size} connections, which "
            "counts as latency.\n  If the server had capacity to spare, raise --connections."
        )
    if trial.generator_bottleneck:
        print(
            f"  The generator was the bottleneck: {trial.generator_bottleneck}.\n"
            "  The server may be faster. Give the generator a core of its own, or run several."
        )
    else:
        late, busy = trial.generator_late_ms["p99"], trial.generator_busy
        print(f"  The generator kept up: {late:,.3f} ms late at p99, busy {busy:.0%} of the time.")
    for miss in trial.missed:
        print(f"  Missed: {miss}.")


def _print_search(search: "Search") -> None:
    if search.above:
        _print_findings(search.above)
    if search.best is None:
        print("\nNo rate was within the limits.")
        return
    bound = "at least " if search.above is None or search.above.generator_bottleneck else ""
    print(f"\nHighest rate within the limits: {bound}{search.best.load.rate:,g} requests a second.")
