"""`onehop demo`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..core.extras import require
from ..service.settings import Settings
from .options import Device
from .train import print_result, say


def demo(
    port: Annotated[int, typer.Option(help="0 takes a free one.", min=0, max=65535)] = Settings.port,
    folder: Annotated[Path, typer.Option(help="Where the tables and the model go.")] = Path("onehop-demo"),
    device: Device = "auto",
) -> None:
    """Write a generated shop as CSV files, train on it, serve it, and print a request to paste."""
    require("train")
    from .. import training
    from ..service.server import serve
    from ..training.example import EDGES, LABEL, NODES, example_request, write_example

    folder = write_example(folder)
    nodes, edges, models = folder / NODES, folder / EDGES, folder / "models"
    for table in (nodes, edges):
        say(f"{table} (generated):")
        for line in table.read_text().splitlines()[:3]:
            say(f"  {line}")
    options = ["--nodes", nodes, "--edges", edges, "--label", LABEL, "--name", "shop", "--models", models]
    print(f"\n$ onehop train {shlex.join(map(str, options))}")
    print_result(
        training.train(nodes, edges, label=LABEL, name="shop", models=models, device=device, log=say)
    )

    def invite(url: str) -> None:
        body = shlex.quote(json.dumps(example_request()))
        print(f"\nServing until Ctrl-C, with API docs at {url}/docs. In another terminal, paste:\n")
        print(f"curl {url}/predict -H 'Content-Type: application/json' -d {body}\n", flush=True)

    serve(Settings(models, folder / "state", port=port, device=device), invite)
