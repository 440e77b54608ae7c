"""A generated shop: products with mixed columns, and which of them were bought together.

`python -m onehop.training.example models/example/1` rebuilds the ready bundle from it.
"""

import csv
import io
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path
from random import Random

from ..core.bundle import MANIFEST
from ..core.repository import EXAMPLE

LABEL = "category"
NODES, EDGES = "nodes.csv", "edges.csv"

# Each category's own goods, its usual brand and its typical price.
_SHELVES = {
    "garden": ("hose planter trowel rake sprinkler trellis", "Fernway", 28),
    "kitchen": ("pan kettle whisk ladle grater teapot", "Copperpot", 24),
    "office": ("stapler binder notebook marker planner clipboard", "Inkwell", 12),
    "sports": ("racket helmet dumbbell goggles skates paddle", "Stride", 35),
    "toys": ("puzzle doll kite train blocks robot", "Tumble", 18),
}
_ANYWHERE = ["set", "kit", "box", "bag", "basket", "mat", "rack", "bottle", "timer", "lamp"]
_STYLES = ["Classic", "Compact", "Deluxe", "Large", "Small", "Folding", "Everyday", "Travel"]
_MATERIALS = ["wooden", "steel", "bamboo", "plastic", "cotton", "red", "blue", "green"]


def example_tables(products: int = 1200) -> dict[str, str]:
    """The text of each file. Half of the titles fit any shelf, so it takes the graph to place those."""
    rng = Random(0)
    shelves = [rng.choice(list(_SHELVES)) for _ in range(products)]
    nodes: list[list[object]] = [["id", "title", "brand", "price", "rating", "in_stock", "added", LABEL]]
    for index, shelf in enumerate(shelves):
        goods, brand, price = _SHELVES[shelf]
        thing = rng.choice(goods.split() if rng.random() < 0.5 else _ANYWHERE)
        nodes.append(
            [
                f"p{index + 1}",
                f"{rng.choice(_STYLES)} {rng.choice(_MATERIALS)} {thing}",
                brand if rng.random() < 0.2 else rng.choice(list(_SHELVES.values()))[1],
                f"{price * rng.lognormvariate(0, 0.8):.2f}",
                f"{rng.triangular(1, 5, 4.5):.1f}" if rng.random() < 0.85 else "",
                "true" if rng.random() < 0.9 else "false",
                date(2022, 1, 1) + timedelta(rng.randrange(1400)),
                shelf if rng.random() < 0.85 else "",
            ]
        )
    on_shelf = {shelf: [index for index in range(products) if shelves[index] == shelf] for shelf in _SHELVES}
    pairs = set()
    for index, shelf in enumerate(shelves):
        for _ in range(rng.randint(1, 4)):
            other = rng.choice(on_shelf[shelf] if rng.random() < 0.75 else range(products))
            if other != index:
                pairs.add((min(index, other), max(index, other)))
    edges: list[list[object]] = [
        ["source", "target"],
        *([f"p{a + 1}", f"p{b + 1}"] for a, b in sorted(pairs)),
    ]
    return {NODES: _as_csv(nodes), EDGES: _as_csv(edges)}


def _as_csv(rows: list[list[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def example_request() -> dict[str, object]:
    """A new product whose own columns say little, bought together with three toys."""
    products = csv.DictReader(io.StringIO(example_tables()[NODES]))
    toys = [product["id"] for product in products if product[LABEL] == "toys"]
    return {"features": {"title": "Small wooden box", "price": 19.5, "in_stock": True}, "neighbors": toys[:3]}


def write_example(folder: Path) -> Path:
    """The tables' folder: `folder`, or `folder-2` and so on if that holds anything else."""
    tables = {name: text.encode() for name, text in example_tables().items()}
    place, number = folder, 1
    while place.exists():
        if all((place / name).is_file() and (place / name).read_bytes() == tables[name] for name in tables):
            return place
        number += 1
        place = Path(f"{folder}-{number}")
    place.mkdir(parents=True)
    for name, data in {".gitignore": b"*\n", **tables}.items():
        (place / name).write_bytes(data)
    return place


def rebuild(bundle: Path) -> None:
    from . import train

    if bundle.parent.name != EXAMPLE or (bundle.exists() and not (bundle / MANIFEST).exists()):
        sys.exit(f"error: found {bundle}, expected the example's bundle, as in models/{EXAMPLE}/1")
    with tempfile.TemporaryDirectory() as scratch:
        tables = write_example(Path(scratch, "tables"))
        trained = train(
            tables / NODES, tables / EDGES, label=LABEL, name=EXAMPLE, models=scratch, device="cpu"
        )
        shutil.rmtree(bundle, ignore_errors=True)
        shutil.copytree(trained.path, bundle)
    print(trained.report.verdict)


if __name__ == "__main__":
    rebuild(Path(sys.argv[1] if len(sys.argv) > 1 else f"models/{EXAMPLE}/1"))
