import json
import shlex
import subprocess
import sys

import httpx
import polars as pl
import pytest
from running import ONEHOP, eventually, onehop, serving
from typer.testing import CliRunner

from onehop.cli.main import app
from onehop.core import Predictor
from onehop.training import train
from onehop.training.example import NODES, example_tables, write_example

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from onehop.cli.main import main; main()"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A trained model with awkward columns, after a server has taken writes. Gives its folder and answers."""
    root, tables = tmp_path_factory.mktemp("shop"), example_tables(150)
    nodes = pl.read_csv(tables["nodes.csv"].encode(), infer_schema=False).with_columns(
        price=pl.col("price").str.replace(".", ",", literal=True) + " €",
        added=pl.col("added").str.to_date().dt.strftime("%d/%m/%Y"),
        size=pl.int_range(pl.len()) % 3,
        place=pl.concat_list(pl.int_range(pl.len()) / 7, 1),
    )
    edges = pl.read_csv(tables["edges.csv"].encode()).with_columns(weight=pl.int_range(pl.len()) % 4 + 0.1)
    options = {"label": "category", "directed": True, "kinds": {"size": "category"}, "ignore": ["rating"]}
    train(nodes, edges, name="shop", models=root / "models", baselines=False, **options)
    new = {"id": "new", "label": "toys", "features": {"price": "9,50 €", "added": "01/02/2024", "size": 2.0}}
    with serving(root) as server:
        server.update(nodes=[new], add_edges=[["new", "p1", 5]], remove_nodes=["p2"]).raise_for_status()
        answers = server.predict(nodes=[{"id": "p1"}, {"id": "new"}], coverage=0.9).json()["predictions"]
    return root, answers


def test_predict_sees_live_writes_and_needs_no_torch(shop):
    root, answers = shop
    (root / "ask.csv").write_text("id\np1\nnew\n")
    command = ["predict", "--nodes", "ask.csv", "--out", "out.parquet", "--coverage", "0.9"]
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *command], cwd=root, check=True)
    for row, answer in zip(pl.read_parquet(root / "out.parquet").to_dicts(), answers, strict=True):
        assert row["confidence"] == pytest.approx(answer["confidence"], abs=1e-6)
        assert all(row[key] == answer[key] for key in ("id", "label", "neighbors_used", "prediction_set"))


def test_the_printed_command_retrains_on_the_exported_graph(shop, monkeypatch):
    root, _ = shop
    exported = onehop(root, "export", "--name", "shop", "--out", "new tables")
    command = shlex.split(exported.stdout.splitlines()[-1])[1:]
    monkeypatch.chdir(root)
    quick = ["--method", "mlp", "--no-baselines", "--models", "next"]
    CliRunner().invoke(app, [*command, *quick], catch_exceptions=False)
    old, new = Predictor(root / "models/shop"), Predictor(root / "next/shop")

    def reading(manifest):
        columns = [
            column.model_dump(exclude={"fill", "flags_blanks"}) for column in manifest.features.columns
        ]
        return columns, manifest.features.ignored, manifest.classes, manifest.directed, manifest.id_column

    assert reading(new.manifest) == reading(old.manifest)
    assert new.stamp.graph_version == 1
    kept = {edge for edge in old.graph.stored_edges() if "p2" not in edge}
    assert set(new.graph.stored_edges()) == kept | {("new", "p1", 5)}
    *_, written = new.graph.stored_nodes()
    assert (written.id, written.label) == ("new", "toys")
    assert (written.features["price"], written.features["added"]) == (9.5, "2024-02-01")


def test_the_example_reuses_its_own_folder_and_no_other(tmp_path):
    folder = write_example(tmp_path / "demo")
    assert write_example(folder) == folder
    (folder / NODES).write_text("mine")
    assert write_example(folder) == tmp_path / "demo-2"
    assert (folder / NODES).read_text() == "mine"


def test_the_demos_request_works_as_printed(tmp_path):
    log = tmp_path / "log"
    with log.open("w") as file:
        process = subprocess.Popen([*ONEHOP, "demo", "--port", "0"], cwd=tmp_path, stdout=file, stderr=file)

    def answer():
        assert process.poll() is None, log.read_text()
        if "curl " in (text := log.read_text()):
            _, url, *_, body = shlex.split(text[text.index("curl ") :].splitlines()[0])
            try:
                return httpx.post(url, json=json.loads(body), trust_env=False).json()
            except httpx.ConnectError:
                return None

    try:
        assert eventually(answer, 180)["label"] == "toys"
    finally:
        process.kill()
        process.wait()
    assert "The graph helps" in log.read_text()
