"""Every command, route and Python call but training, at a usual size and at ten times that.

    python benchmarks/commands.py [--only predict]

The data is generated: a table of 10,000 nodes with 20 mixed columns and 50,000 edges, and graphs of 20 nodes.
At ten times the size, the stored graph grows tenfold, and so does the amount that a row names. So a row that
names none should not grow at all, and no row should grow more than tenfold. Each figure is the median of the
calls that fit in a moment. The models are trained on the first run, under --cache.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from harness import CACHE, markdown
from operations import calls, routes, shell
from operations.setting import Setting
from operations.stopwatch import Stopwatch


def measure(cache: Path, scale: int, only: str) -> Stopwatch:
    watch = Stopwatch(only)
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(scale, Path(scratch))
        shutil.copytree(setting.trained(cache), setting.models)
        # The routes go first, so that the others meet a state folder with live writes in it.
        for part in (routes, shell, calls):
            part.measure(setting, watch)
    return watch


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="time only the rows whose names hold this")
    parser.add_argument("--cache", type=Path, default=CACHE, help="(%(default)s)")
    options = parser.parse_args()
    usual, tenfold = (measure(options.cache, scale, options.only).timings for scale in (1, 10))
    rows = [
        [
            name,
            one.amount,
            duration(one.first),
            duration(one.median),
            duration(tenfold[name].median),
            f"{tenfold[name].median / one.median:.1f}x",
        ]
        for name, one in usual.items()
    ]
    print(
        markdown(["Operation", "Usual amount", "First call, ms", "Usual, ms", "Tenfold, ms", "Growth"], rows)
    )


if __name__ == "__main__":
    main()
