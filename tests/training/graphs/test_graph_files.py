import gzip
import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from shapes import random_graph, rings_and_stars
from torch_geometric.data import Data

from onehop.core.errors import InputError
from onehop.training.graphs.pipeline import body_of
from onehop.training.graphs.reading import GraphOptions, read_graphs
from onehop.training.graphs.report import describe
from onehop.training.graphs.splits import fold_split, make_split, scaffold_split

TU = {
    "T_A.txt": "1, 2\n2, 1\n4, 5\n5, 5\n3, 4\n",
    "T_graph_indicator.txt": "1\n1\n2\n2\n2\n3\n",
    "T_graph_labels.txt": "1\n-1\n1\n",
    "T_node_labels.txt": "0\n1\n2\n2\n0\n7\n",
    "T_node_attributes.txt": "0.5\n1.5\n2\n3\n4\n5\n",
}
BODIES = [
    {"nodes": [[0.5, 0], [1.5, 1]], "edges": [[0, 1]]},
    {"nodes": [[2, 2], [3, 2], [4, 0]], "edges": [[0, 1], [1, 2]]},
    {"nodes": [[5, 7]], "edges": []},
]


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
    return folder


def bodies(data):
    return list(map(body_of, data.graphs))


def test_a_tu_folder_and_its_zip(tmp_path):
    folder = written(tmp_path / "set" / "T" / "raw", TU)
    for path in (folder, shutil.make_archive(tmp_path / "T", "zip", tmp_path / "set")):
        data = read_graphs(path)
        assert bodies(data) == BODIES
        assert ([data.classes[int(at)] for at in data.labels], data.categories) == (["1", "-1", "1"], [1])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("T_A.txt", "1, 2\n2, 9\n", "line 2, column '2': found '9', expected a whole number from 1 to 6"),
        ("T_A.txt", "1, 2\n2, 3\n", "line 2.*same graph"),
        ("T_graph_labels.txt", "1\n-1\n", "found 2 rows, and the other files call for 3"),
        ("T_node_attributes.txt", "1\n2\nnan\n3\n4\n5\n", "line 3.*finite"),
        ("U_graph_indicator.txt", "1\n", "expected one set"),
    ],
)
def test_a_faulty_tu_file_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_graphs(written(tmp_path, TU | {name: text}))


def test_tu_values_and_no_edges_at_all(tmp_path):
    files = {"T_A.txt": "", "T_graph_indicator.txt": "1\n1\n2\n", "T_graph_attributes.txt": "3\n4\n"}
    data = read_graphs(written(tmp_path, files))
    assert bodies(data) == [{"num_nodes": 2, "edges": []}, {"num_nodes": 1, "edges": []}]
    assert (data.classes, data.labels.tolist()) == ([], [3, 4])


def test_many_numbers_are_classes_where_the_format_says_so(tmp_path):
    labels = [at % 25 for at in range(50)]
    files = {"T_A.txt": [], "T_graph_indicator.txt": range(1, 51), "T_graph_labels.txt": labels}
    assert (
        len(read_graphs(written(tmp_path, {k: "\n".join(map(str, v)) for k, v in files.items()})).classes)
        == 25
    )
    assert len(read_graphs([Data(num_nodes=1, y=torch.tensor([y])) for y in labels]).classes) == 25
    data = read_graphs([{"num_nodes": 1, "label": y} for y in labels])
    assert (data.classes, "--task classification" in data.notes[0]) == ([], True)


@pytest.mark.parametrize("text", ["1\n\n-1\n", '1\r\n""\r\n-1'])
def test_a_blank_line_of_labels_is_an_unlabelled_graph(tmp_path, text):
    data = read_graphs(written(tmp_path, TU | {"T_graph_labels.txt": text}))
    np.testing.assert_array_equal(data.labels, [1, np.nan, 0])


def test_a_set_tells_of_a_skipped_line_and_refuses_options_for_tables(tmp_path):
    written(tmp_path, TU | {"T_A.txt": TU["T_A.txt"] + "4"})
    assert "line 6" in read_graphs(tmp_path).notes[0]
    with pytest.raises(InputError, match="--split-column, which does not apply"):
        read_graphs(tmp_path, GraphOptions(split_column="split"))


def test_ogb_with_its_split_and_several_labels(tmp_path):
    files = {
        "raw/num-node-list.csv.gz": "2\n3\n1\n",
        "raw/num-edge-list.csv.gz": "1\n2\n0\n",
        "raw/edge.csv.gz": "0,1\n1,0\n1,2\n",
        "raw/node-feat.csv.gz": "0.5,0\n1.5,1\n2,2\n3,2\n4,0\n5,7\n",
        "raw/graph-label.csv.gz": "0,1.5\n1,\n0,2.5\n",
        **{f"split/own/{part}.csv.gz": row for part, row in (("train", "2"), ("valid", "0"), ("test", "1"))},
    }
    with pytest.raises(InputError, match="found 2 labels a graph"):
        read_graphs(written(tmp_path, files))
    data = read_graphs(tmp_path, GraphOptions(label="2"))
    assert (bodies(data), data.roles.tolist(), data.atoms) == (BODIES, [1, 2, 0], False)
    np.testing.assert_array_equal(data.labels, [1.5, np.nan, 2.5])


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 9)), min_size=2, max_size=5), st.integers(0, 99))
def test_tu_in_any_order_and_json_lines_give_the_graphs_back(tmp_path_factory, sizes, seed):
    rng = np.random.default_rng(seed)
    graphs = [random_graph(rng, *size, width=1) for size in sizes]
    owners = rng.permutation(np.repeat(np.arange(len(graphs)), [len(g.x) for g in graphs]))
    codes, edges = np.zeros(len(owners), int), []
    for index, graph in enumerate(graphs):
        (numbers,) = np.nonzero(owners == index)
        codes[numbers] = graph.x[:, 0]
        edges += [f"{a + 1}, {b + 1}" for a, b in numbers[graph.edges.T]]
    expected = list(map(body_of, graphs))
    files = {
        "T_A.txt": rng.permutation(edges),
        "T_graph_indicator.txt": owners + 1,
        "T_node_labels.txt": codes,
    }
    files["g.jsonl.gz"] = map(json.dumps, expected)
    folder = written(tmp_path_factory.mktemp("set"), {k: "\n".join(map(str, v)) for k, v in files.items()})
    for path in (folder, folder / "g.jsonl.gz"):
        assert bodies(read_graphs(path, labelled=False)) == expected


def test_json_lines_hold_labels_or_values_with_ids_and_roles(tmp_path):
    def read(key, labels, **options):
        rows = [{**b, key: y, "id": f"g{y}", "split": "train"} for b, y in zip(BODIES, labels, strict=True)]
        (tmp_path / "g.jsonl").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)))
        return read_graphs(tmp_path / "g.jsonl", GraphOptions(**options))

    data = read("label", [2, 1, None])
    assert (bodies(data), data.classes, data.ids[0], data.roles[0]) == (BODIES, ["1", "2"], "g2", 0)
    assert data.labelled.tolist() == [0, 1]
    assert read("value", [2, 1, 1]).classes == []
    assert read("toxic", [True, False, True], label="toxic").classes == ["false", "true"]
    with pytest.raises(InputError, match=r"line 1: .*toxic.*--label.*--ignore"):
        read("toxic", [1, 0, 1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"nodes": [[1]], "label": 1}', "found 1 numbers for each, expected 2"),
        ('{"nodes": [[1, 2]], "edges": [[0, 1]]}', r"edges\[0\]"),
        ('{"nodes": [[1, NaN]]}', "finite"),
        ('{"num_nodes": 99999999999}', "at most"),
        ("[1]", "expected an object"),
        ('{"nodes": ', "JSON"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, line, message):
    written(tmp_path, {"g.jsonl": json.dumps(BODIES[0]) + "\n\n" + line})
    with pytest.raises(InputError, match=f"g.jsonl, line 3: .*{message}"):
        read_graphs(tmp_path / "g.jsonl")


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_array(tmp_path, indent):
    text = json.dumps([body | {"value": at} for at, body in enumerate(BODIES)], indent=indent)
    data = read_graphs(written(tmp_path, {"g.json": text}) / "g.json")
    assert (bodies(data), data.labels.tolist(), data.classes) == (BODIES, [0, 1, 2], [])


def test_molecules_read_alike_from_csv_and_json_lines(tmp_path):
    table = pl.DataFrame({"SMILES": ["C", "CC", "O"], "value": [1, 2, 1], "kelvin": [280, 290, 300]})
    table.write_csv(tmp_path / "m.csv")
    table.write_ndjson(tmp_path / "m.jsonl")
    for data in map(read_graphs, (table, tmp_path / "m.csv", tmp_path / "m.jsonl")):
        assert (data.labels.tolist(), data.classes, "'kelvin'" in data.notes[0]) == ([1, 2, 1], [], True)


@pytest.mark.parametrize("form", [list, pl.DataFrame])
def test_a_split_is_never_passed_over(form):
    def read(splits, **options):
        rows = [{"smiles": "C" * (at + 1), "label": at % 2, "split": s} for at, s in enumerate(splits)]
        return read_graphs(form(rows), GraphOptions(**options))

    split, how = make_split(read(["test"] * 2 + [None] * 14), 0)
    assert (split.test.tolist(), len(split.train), "validation graphs drawn" in how) == ([0, 1], 12, True)
    with pytest.raises(InputError, match="expected train, validation, test"):
        read([0, 1, 2])
    assert read(["train", "x", "y"], ignore="split").roles is None


def test_unused_labels_and_copies_in_the_test_graphs_are_counted():
    roles = {"train": 1, "valid": 2, "test": 1, "testing": 3, "": 4}
    data = read_graphs([{"num_nodes": size, "label": size, "split": role} for role, size in roles.items()])
    unused, copies = describe(data, *make_split(data, 0))[-2:]
    assert ("1 labelled graph in no part" in unused, "at least 1 of the test" in copies) == (True, True)


def test_pyg_data():
    edges = torch.tensor([[0], [1]])
    data = read_graphs([Data(torch.eye(2), edges, y=torch.tensor([y])) for y in (0, 1)])
    assert (bodies(data)[1], data.classes) == ({"nodes": [[1, 0], [0, 1]], "edges": [[0, 1]]}, ["0", "1"])


def test_a_table_of_smiles_as_a_spreadsheet_saves_it(tmp_path):
    text = "Solubility\n\nCanonical SMILES;Log S\nCCO ;-0,5\n;\nc1ccccc1;1,25\nC;\n"
    data = read_graphs(written(tmp_path, {"m.csv": text}) / "m.csv")
    assert (data.smiles, data.sizes.tolist(), data.label_column) == (
        ["CCO", "c1ccccc1", "C"],
        [3, 6, 1],
        "Log S",
    )
    np.testing.assert_array_equal(data.labels, [-0.5, 1.25, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smiles,y\nCC,1\nC1C,0\nxx,1\n", "line 3, column 'smiles': found 'C1C'.*1 more: 'line 4'"),
        ("smiles,a,b\nCC,1,2\nC,0,1\n", "name one of 'a', 'b' with --label"),
        ("molecule,y\nCC,1\nC,0\n", "--smiles"),
        ("smiles,y\nCC,1.5\nC,2.5\nO,>10\n", "line 4, column 'y'"),
        ("smiles,y\n", "found no graphs"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_graphs(written(tmp_path, {"m.csv": text}) / "m.csv")


def test_splits_are_stratified_and_each_fold_tests_other_graphs():
    data = rings_and_stars(140)
    split, _ = make_split(data, 0)
    assert [data.labels[rows].sum() for rows in (split.train, split.validation, split.test)] == [50, 10, 10]
    folds = [fold_split(data, fold) for fold in range(10)]
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(140))
    assert folds[3].validation.tolist() == folds[2].test.tolist()
    assert sorted([*folds[3].train, *folds[3].validation, *folds[3].test]) == list(range(140))


def test_a_scaffold_stays_in_one_part():
    smiles = [f"{'C' * tail}C1{'C' * ring}C1" for ring in range(1, 11) for tail in range(2)]
    split = scaffold_split(smiles, np.arange(20))
    assert (split.validation.tolist(), split.test.tolist()) == ([2, 3], [0, 1])
    assert scaffold_split(["C" * n for n in range(1, 21)], np.arange(20)) is None


def test_a_file_sorted_by_label_is_tested_on_every_label():
    smiles = [f"C1{'C' * a}{atom}{'C' * b}1" for atom in "NOS" for a in range(1, 7) for b in range(a, 12)]
    smiles = [f"{ring}C2{'C' * size}C2" for ring in smiles[::3] for size in (1, 2, 3)]
    data = read_graphs(pl.DataFrame({"smiles": smiles, "y": np.arange(len(smiles)) >= len(smiles) / 2}))
    split, how = make_split(data, 0)
    assert (how, set(data.labels[split.test]), set(data.labels[split.validation])) == (
        "by scaffold",
        {0, 1},
        {0, 1},
    )


def test_smiles_give_ogbs_own_graphs_and_split(real_data):
    ogb = read_graphs(real_data / "ogb" / "ogbg_molfreesolv")
    table = read_graphs(real_data / "molecules" / "SAMPL.csv", GraphOptions(label="expt"))
    assert ogb.atoms
    assert bodies(ogb) == bodies(table)
    assert make_split(ogb, 0)[0].test.tolist() == make_split(table, 0)[0].test.tolist()
