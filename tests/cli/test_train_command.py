import numpy as np
import polars as pl
from communities import communities
from typer.testing import CliRunner

from onehop.cli.main import app
from onehop.cli.train import say
from onehop.core import Predictor


def test_two_tables_become_a_model_that_takes_raw_columns(tmp_path):
    graph = communities([100, 100], signal=3)
    names = np.array(["[red]toys", "books"])[graph.labels]
    columns = {
        "sku": list(graph.ids),
        "price": 500 * np.exp(graph.x[:, 0]),
        "noise": graph.x[:, 5],
        "kind": names,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "nodes.csv")
    ends = np.array(list(graph.ids))[np.array(graph.adjacency.nonzero())]
    pl.DataFrame({"from": ends[0], "to": ends[1]}).write_csv(tmp_path / "edges.csv")
    files = ["--nodes", tmp_path / "nodes.csv", "--edges", tmp_path / "edges.csv", "--models", tmp_path]
    options = ["--label", "kind", "--name", "shop", "--ignore", "noise", "--adversarial", "0.01"]
    options += ["--method", "dlpmmr"]
    result = CliRunner().invoke(app, ["train", *map(str, files), *options], catch_exceptions=False)
    for text in ("'[red]toys' 100", "Homophily", "Teacher", "Served", "ROC-AUC", "The graph", "report.html"):
        assert text in result.stdout
    predictor = Predictor(tmp_path / "shop")
    assert predictor.manifest.provenance["settings"]["adversarial"] == 0.01
    labels = [predictor.predict({"features": {"price": price}})["label"] for price in (300, 20_000)]
    assert (labels, predictor.manifest.features.width) == (["books", "[red]toys"], 1)


def test_users_text_cannot_steer_the_terminal(capsys):
    say("東京\x1b[2J")
    assert capsys.readouterr().out == "東京\\x1b[2J\n"
