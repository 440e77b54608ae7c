import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from shapes import rings_and_stars
from typer.testing import CliRunner

from onehop.cli.main import app
from onehop.core.errors import BundleError, InputError, TooLargeError
from onehop.training import train
from onehop.training.experiments.graphs import studies
from onehop.training.experiments.graphs.subjects import Condition, GraphSubject
from onehop.training.experiments.runner import run_experiment
from onehop.training.graphs.export import check_export, export_model
from onehop.training.graphs.methods import METHODS
from onehop.training.graphs.pipeline import body_of
from onehop.training.graphs.predictions import predict_graphs
from onehop.training.graphs.reading import read_graphs
from onehop.training.graphs.splits import make_split
from onehop.training.graphs.task import GraphTask


def onehop(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_from_json_lines_to_a_file_of_predictions_without_torch(tmp_path):
    data, models, file = rings_and_stars(), tmp_path / "models", tmp_path / "shapes.jsonl"
    labels = [data.classes[int(at)] for at in data.labels]
    file.write_text(
        "\n".join(json.dumps(body_of(g) | {"label": y}) for g, y in zip(data.graphs, labels, strict=True))
    )
    assert "beats the baselines" in onehop(
        "train", "--graphs", file, "--models", models, "--method", "student"
    )
    assert "Structure-blind MLP" in (models / "shapes" / "1" / "report.html").read_text()
    file.write_text("\n".join(json.dumps(body_of(g) | {"id": at}) for at, g in enumerate(data.graphs)))
    code = "import sys; sys.modules['torch'] = None; from onehop.cli.main import main; main()"
    command = ["predict", "--graphs", file, "--out", "out.csv", "--chunk-size", "50"]
    subprocess.run([sys.executable, "-c", code, *command], cwd=tmp_path, check=True)
    answers = pl.read_csv(tmp_path / "out.csv")
    assert answers.columns == ["id", "label", "confidence", "probability_ring", "probability_star"]
    assert (answers["id"].to_list(), answers["label"].to_list()) == (list(range(84)), labels)


def test_auto_predicts_values_for_smiles_in_the_labels_units(tmp_path):
    sizes = [(carbons, oxygens) for carbons in range(1, 15) for oxygens in range(5)]
    table = pl.DataFrame(
        {"SMILES": ["C" * c + "CO" * o for c, o in sizes], "y": [500.5 + 9 * o for _, o in sizes]}
    )
    trained = train(graphs=table, models=tmp_path, settings={"epochs": 25})
    predictor, served = trained.predictor(), trained.report.models["served"]["all"]
    assert predictor.predict({"smiles": "OCOCCCCCC"})["value"] == pytest.approx(518.5, abs=7)
    assert predictor.scorer.samples[0]["smiles"] in table["SMILES"]
    assert not any("time budget" in line for line in trained.report.choices)
    notes = predict_graphs(predictor, [{"smiles": "CCN"}], tmp_path / "out.csv")
    assert (
        notes[0] == "Node features with a code that the model has not seen: 2."
    )  # Nitrogen, and three bonds.
    assert served["rmse"] < 0.4 * trained.report.models["mean"]["all"]["rmse"]
    assert (predictor.manifest.task, predictor.manifest.provenance["teacher"]) == ("graph-regression", "gin")
    assert (trained.path / "report.html").read_text().count("<circle") == served["graphs"]


def test_nib_hgsl_explains_and_test_labels_change_nothing(tmp_path):
    data = rings_and_stars()
    split = make_split(data, 0)[0]
    trained = train(graphs=data, models=tmp_path, method="nib-hgsl", settings={"epochs": 3}, baselines=False)
    data.labels[split.test] = 1 - data.labels[split.test]
    again = replace(METHODS["nib-hgsl"], epochs=3).fit(GraphTask(data, split.train, split.validation))
    assert trained.answers["served"] == pytest.approx(again.answers(split.test), abs=1e-5)
    first, second = trained.predictor().predict(body_of(data.graphs[0]) | {"explain": True})["explanation"][
        "levels"
    ]
    assert (len(first["clusters"]), len(second["clusters"])) == (len(data.graphs[0].x), 3)
    assert all(a < b < 3 and 0.5 <= weight <= 1 for a, b, weight in first["edges"])


def test_a_quadratic_model_limits_requests_and_a_spent_budget_is_reported(tmp_path):
    options = {"method": "vib-gsl", "settings": {"epochs": 1, "backbone": "egc"}, "baselines": False}
    trained = train(graphs=rings_and_stars(width=0), models=tmp_path, time_budget=1e-6, **options)
    assert "The time budget cut" in trained.report.choices[-1]
    with pytest.raises(TooLargeError, match="at most 2,000"):
        trained.predictor().predict({"num_nodes": 2001})


@pytest.mark.parametrize("name", ["gin", "non-iid-diffpool"])
def test_an_export_that_differs_from_torch_is_refused(name, tmp_path):
    task = GraphTask(rings_and_stars(values=True), np.arange(60), np.arange(60, 84))
    model = replace(METHODS[name], epochs=2).fit(task)
    export_model(model, tmp_path / "model.onnx")
    model.network.head[-1].bias.data += 0.01
    with pytest.raises(BundleError, match="differs from torch"):
        check_export(model, tmp_path / "model.onnx")


def test_real_graphs_of_30_to_5748_nodes_export(real_data, tmp_path):
    task = GraphTask(read_graphs(real_data / "tu" / "DD.zip"), np.arange(0, 1178, 40), np.arange(1, 1178, 80))
    model = replace(METHODS["non-iid-gcn"], epochs=2).fit(task)
    export_model(model, tmp_path / "model.onnx")
    assert (task.sizes.max(), model.schema.max_nodes) == (5748, 10_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dlpmmr"}, "expected one of auto, mlp"),
        ({"method": "gin", "teacher": "gcn"}, "learns without one"),
        ({"method": "gin", "settings": {"backbone": "gat"}}, "a setting of gin"),
        ({"method": "nib-hgsl", "settings": {"backbone": "sage"}}, "expected one of gcn"),
        ({"settings": {"width": 0}}, "whole number from 1"),
        ({"directed": True}, "an option for whole graphs"),
        ({"dataset": "cora"}, "an option for whole graphs"),
        ({"graphs": rings_and_stars(2)}, "label at least 14 graphs"),
    ],
)
def test_bad_options_publish_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(**{"graphs": rings_and_stars(), "models": tmp_path} | options)
    assert not list(tmp_path.iterdir())


def test_a_half_of_the_study_learns_from_that_half_alone():
    trial = GraphSubject("shapes", rings_and_stars()).trial(0, "cpu")
    small, large, both = (trial.task(Condition(half=half)) for half in (-1, 1, 0))
    assert small.sizes[small.train].max() < large.sizes[large.train].min()
    assert sorted([*small.train, *large.train]) == both.train.tolist()


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("graph-regression", ["gin"], "| RMSE | shapes, n=1 |"),
        ("nib-hgsl-robustness", ["Backbone"], "| Backbone, 7.5 |"),
        ("nib-hgsl-beta", ["beta 0.001"], "information-plane.png"),
        ("nib-hgsl-time", ["Backbone"], "One epoch, ms"),
        ("non-iid", ["One GCN for each half"], "Accuracy on the larger half"),
    ],
)
def test_experiments_run_on_a_users_graphs_and_resume(name, rows, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(studies, "short", lambda method, _: replace(method, epochs=1))
    monkeypatch.setattr("onehop.training.experiments.plots.Figure.savefig", lambda *_, **__: None)
    subject = GraphSubject(
        "shapes", rings_and_stars(30 if "robust" in name else 84, values="regression" in name)
    )
    for measures in (True, False):
        log = []
        summary = run_experiment(studies.EXPERIMENTS[name], [subject], tmp_path, 1, rows, log=log.append)
        assert bool(log) == measures
    assert expected in summary.read_text()
