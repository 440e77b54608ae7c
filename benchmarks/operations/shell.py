"""The commands, each once, from starting the process to its end."""

import os
import subprocess
import sys

import orjson
import polars as pl
from harness import ONEHOP, onehop_serve, serve

from .setting import Setting
from .stopwatch import Stopwatch


def measure(setting: Setting, watch: Stopwatch) -> None:
    folders = {"ONEHOP_MODELS": str(setting.models), "ONEHOP_STATE": str(setting.state)}
    env = {name: value for name, value in os.environ.items() if not name.startswith("ONEHOP_")} | folders

    def run(command: list[str]) -> None:
        done = subprocess.run(command, cwd=setting.folder, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}\n{done.stdout}{done.stderr}")

    def onehop(name: str, arguments: str = "", amount: str = "") -> None:
        command = [ONEHOP, name.partition(",")[0], *arguments.split()]
        watch.time(f"onehop {name}", lambda: run(command), amount, most=1)

    count = 1000 * setting.scale
    nodes, edges = setting.tables[0].drop("label").head(count), setting.tables[1]
    nodes.write_csv(setting.folder / "nodes.csv")
    nodes.select("id").write_csv(setting.folder / "ids.csv")
    edges.filter(pl.col("source").is_in(nodes["id"].implode())).write_csv(setting.folder / "edges.csv")
    (setting.folder / "graphs.jsonl").write_bytes(b"\n".join(map(orjson.dumps, setting.graphs(count // 10))))

    for name in ("--help", "doctor", "models", "experiment"):
        onehop(name)
    table, amount = "--model table --nodes", f"{count:,} nodes"
    onehop("predict, ids", f"{table} ids.csv --out 1.csv", amount)
    onehop("predict, columns and edges", f"{table} nodes.csv --edges edges.csv --out 2.csv", amount)
    onehop("predict, graphs", "--model graphs --graphs graphs.jsonl --out 3.csv", f"{count // 10:,} graphs")
    onehop("export", "--model table --out exported", f"{len(setting.tables[0]):,} nodes")
    for name in ("pin", "unpin", "rollback", "promote"):
        onehop(name, "table")
    if watch.only in "onehop loadtest, of 0.1 s":
        with serve(onehop_serve(setting.models)) as server:
            load = f"{server.url} --model table --duration 0.1 --warmup 0 --samples {count}"
            onehop("loadtest, of 0.1 s", load, f"{count:,} samples")
    watch.time("python, importing Predictor", lambda: run([sys.executable, "-c", _IMPORT]), most=1)


_IMPORT = "from onehop.core import Predictor"
