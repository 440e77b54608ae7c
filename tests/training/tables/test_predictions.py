import csv
import json

import numpy as np
import polars as pl
import pytest
from tiny import features, make_bundle

from onehop.core import Predictor
from onehop.core.encoding import FeatureSchema
from onehop.core.errors import InputError, NotFoundError
from onehop.training.tables import TableOptions
from onehop.training.tables.predictions import predict_table
from onehop.training.tables.questions import read_questions
from onehop.training.tables.writing import check_destination

COLUMNS = FeatureSchema(
    width=2, columns=[{"name": name, "kind": "number"} for name in "xy"], ignored=["note"]
)


@pytest.fixture
def score(tmp_path):
    def score(nodes, edges=None, out="out.parquet", predictor=None, **options):
        paths = [text and tmp_path / name for name, text in (("n.csv", nodes), ("e.csv", edges))]
        for path, text in zip(paths, (nodes, edges), strict=True):
            if path:
                path.write_text(text)
        score.notes = predict_table(
            predictor or score.predictor, paths[0], tmp_path / out, paths[1], **options
        )
        return pl.read_parquet(tmp_path / out) if out.endswith("parquet") else tmp_path / out

    score.predictor = Predictor(make_bundle(tmp_path / "models", features=COLUMNS))
    return score


def red(predictor, *nodes, **options):
    answers = predictor.predict({"nodes": list(nodes), **options})["predictions"]
    return pytest.approx([answer["probabilities"]["red"] for answer in answers], abs=1e-6)


def test_known_changed_and_new_nodes_get_the_servers_answers(score):
    frame = score("ID,X,y,note,label\na,,,,\nb,2,0,hi,red\nnew,0,1,,\n,1,,,\n", request={"gamma": 0.25})
    nodes = [
        {"id": "a"},
        {"id": "b", "features": {"x": 2, "y": 0}},
        {"features": [0, 1]},
        {"features": [1, 0]},
    ]
    assert frame["probability_red"].to_list() == red(score.predictor, *nodes, gamma=0.25)
    assert frame.select("id", "neighbors_used").rows() == [("a", 2), ("b", 1), ("new", 0), (None, 0)]


@pytest.mark.parametrize("chunk", [1, 2, 100])
def test_new_nodes_see_each_other_whatever_the_chunk_size(score, chunk):
    edges = "source,target,weight\nn1,n3,3\na,n1,1\nn2,n1,1\nn2,ghost,1\n"
    frame = score(
        "id,x,y\nn1,1,0\nc,,\nn2,0,2\nn3,3,0\n",
        edges,
        chunk=chunk,
        options=TableOptions("label", weight="weight"),
    )
    assert frame["probability_red"].to_list() == red(
        score.predictor,
        {"id": "n1", "features": [1, 0], "neighbors": ["n3", "a", "n2"], "neighbor_weights": [3, 1, 1]},
        {"id": "c"},
        {"id": "n2", "features": [0, 2], "neighbors": ["n1"]},
        {"id": "n3", "features": [3, 0], "neighbors": ["n1"]},
    )
    assert frame["unknown_neighbors"].to_list() == [[], [], ["ghost"], []]
    assert score.predictor.graph.find("n1") is None


def test_a_bad_value_in_a_new_neighbor_names_its_line(score, tmp_path):
    schema = FeatureSchema(width=2, columns=[{"name": "x", "kind": "boolean", "flags_blanks": True}])
    predictor = Predictor(make_bundle(tmp_path / "models", "b", features=schema))
    with pytest.raises(InputError, match="line 3, column x: found 'maybe'"):
        score("id,x\nn1,yes\nn2,maybe\n", "n1,n2\n", predictor=predictor, chunk=1)


def test_a_model_with_no_features_scores_new_nodes_by_their_edges(score, tmp_path):
    nodes, frozen = {"a": [], "b": []}, np.float32([features(0.9, 0.1), features(0.2, 0.8)])
    bundle = make_bundle(tmp_path / "models", "e", nodes=nodes, edges=[], weight=np.eye(2), frozen=frozen)
    frame = score("id\nn1\nn2\nn3\nb\n", "n1,a\nn1,n2\n", predictor=Predictor(bundle))
    assert frame["probability_red"].to_list() == pytest.approx([0.6, 0.5, 0.5, 0.2])


def test_edges_keep_the_models_direction(score, tmp_path):
    directed = Predictor(make_bundle(tmp_path / "models", "d", features=COLUMNS, directed=True))
    frame = score("id,x,y\nn1,1,0\nn2,0,1\n", "a,n1\nn2,b\n", predictor=directed)
    assert frame["neighbors_used"].to_list() == [1, 0]


def test_a_vector_model_takes_one_column_or_one_for_each_number(score, tmp_path):
    plain, (x, y) = Predictor(make_bundle(tmp_path / "models", "v")), features(0.3, 0.7)
    for nodes in (f'id,features\nn,"[{x}, {y}]"\nalone,\n', f"id,f1,f2\nn,{x},{y}\nalone,,\n"):
        assert score(nodes, predictor=plain)["probability_red"].to_list() == pytest.approx([0.3, 0.6])


def test_top_k_ranks_the_classes(score):
    frame = score("id\nalone\n", request={"top_k": 1})
    assert frame.columns[4:] == ["label_1", "probability_1"]
    assert frame.row(0)[4:] == ("red", pytest.approx(0.6))


def test_formulas_do_not_run_and_ids_come_back(score, tmp_path):
    ids = ["=1+1", "'=1+1", "@bob", "-7", "x;=1", "007", "'plain"]
    nodes = {name: [at, 0] for at, name in enumerate(ids)}
    predictor = Predictor(make_bundle(tmp_path / "models", "f", nodes=nodes, edges=[], classes=["=A1", "-1"]))
    out = tmp_path / "out.csv"
    predict_table(predictor, pl.DataFrame({"id": ids}), out)
    header, *rows = csv.reader(out.read_text().splitlines())
    assert [row[0] for row in rows] == ["'=1+1", "''=1+1", "'@bob", "-7", "x;=1", "007", "'plain"]
    assert ({row[1] for row in rows}, '"x;=1"' in out.read_text()) == ({"'=A1"}, True)
    again = score(out.read_text(), predictor=predictor, options=TableOptions("label", ignore=header[1:]))
    assert again["id"].to_list() == ids


def test_lists_are_json_in_csv(score):
    (row,) = csv.DictReader(score("id\na\n", "a,b\na,ghost\n", "out.csv").read_text().splitlines())
    assert json.loads(row["unknown_neighbors"]) == ["ghost"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_late_failure_names_its_line_and_leaves_the_old_output(score, tmp_path, out):
    (tmp_path / out).write_text("old")
    with pytest.raises(NotFoundError, match=r"n\.csv, line 4, id: found 'ghost'"):
        score("id\na\nb\nghost\n", out=out, chunk=1)
    assert (tmp_path / out).read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"models", "n.csv", out}


def test_an_unknown_column_or_option_is_refused(score):
    with pytest.raises(InputError, match=r"does not know: 'z'.*--ignore"):
        score("id,x,z\nn,1,2\n")
    with pytest.raises(InputError, match="coverage: this test model is not calibrated"):
        score("id\na\n", request={"coverage": 0.9})


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "n.csv").write_text("id\n")
    with pytest.raises(InputError, match="an input too"):
        check_destination(tmp_path / "n.csv", [None, tmp_path / "." / "n.csv"])


@pytest.mark.parametrize("name", ["n.csv", "n.csv.gz", "n.parquet"])
def test_a_file_is_read_a_piece_at_a_time(score, tmp_path, name):
    frame, path = (
        pl.DataFrame({"id": [f"n{n}" for n in range(30)], "x": [*range(29), 1e39]}, strict=False),
        tmp_path / name,
    )
    if name.endswith("parquet"):
        frame.write_parquet(path)
    else:
        frame.write_csv(path, compression="gzip" if name.endswith("gz") else "uncompressed")
    pieces = read_questions(score.predictor, path, None, TableOptions("label"), 4)
    assert next(pieces).ids == ["n0", "n1", "n2", "n3"]
    with pytest.raises(InputError, match=r"(line 31|row 30), column 'x'"):
        list(pieces)


@pytest.mark.parametrize("rows", [7, 8])
def test_pieces_change_no_answer(score, rows):
    body = "".join(f'n{n};{"0,5" if n < 2 else "1.000"};{n};"a\nb"\n' for n in range(rows))
    nodes = f"Title\n\nid;x;y;note\n{body}Total;;{sum(range(rows))};\n\n"
    whole, pieces = score(nodes), score(nodes, chunk=1)
    assert (len(whole), pieces["id"].to_list()) == (rows, whole["id"].to_list())
    assert pieces["probability_red"].to_list() == pytest.approx(whole["probability_red"].to_list())


def test_a_file_that_changes_its_spelling_or_loses_fields_midway_is_refused(score):
    with pytest.raises(InputError, match=r"line 6, column 'x': found '0,5'.*--decimal"):
        score("id;x\n" + "n;1.250\n" * 4 + "n;0,5\n", chunk=1)
    with pytest.raises(InputError, match="line 5: found 1 field"):
        score("id,x\n" + "n,1\n" * 3 + "n\n" + "n,1\n" * 5, chunk=1)


def test_edges_are_weighted_as_in_training_unless_told(score, tmp_path):
    with pytest.raises(InputError, match="trained without weights"):
        score("id\na\n", "source,target,weight\na,b,2\n")
    weighted = Predictor(make_bundle(tmp_path / "models", "w", edges=[("a", "b", 2)]))
    with pytest.raises(InputError, match="trained with weights"):
        score("id\na\n", "source,target,amount\na,b,2\n", predictor=weighted)


def test_neighbors_that_evidently_do_not_match_stop_with_examples(score):
    with pytest.raises(InputError, match=r"2 of 2 edges .* 'A' \(line 1\)"):
        score("id,x\nn,1\n", "n,A\nn,B\n")


def test_unseen_categories_are_counted(score, tmp_path):
    schema = FeatureSchema(width=2, columns=[{"name": "c", "kind": "category", "categories": ["u", "v"]}])
    score("id,c\nn,w\nm,u\n", predictor=Predictor(make_bundle(tmp_path / "models", "c", features=schema)))
    assert "Categories that the model has not seen: 1." in score.notes
