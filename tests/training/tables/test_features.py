import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onehop.core.encoding import Encoder, FeatureSchema
from onehop.core.errors import InputError
from onehop.training.tables import TableOptions, read_tables

EDGES = pl.DataFrame({"source": [0], "target": [1]})


def graph_of(columns, **options):
    frame = pl.DataFrame(columns)
    frame = frame.hstack(pl.DataFrame({"id": range(len(frame)), "label": np.arange(len(frame)) % 2}))
    return checked(read_tables(frame, EDGES, TableOptions("label", **options)))


def dense(graph):
    return graph.x if isinstance(graph.x, np.ndarray) else graph.x.toarray()


def checked(graph):
    """Each stored row, sent as a request to the stored schema, must give the vector that was trained on."""
    assert graph.x.dtype == np.float32
    if graph.rows is not None:
        encode = Encoder(FeatureSchema.model_validate_json(graph.schema.model_dump_json())).encode
        assert [encode(json.loads(row))[0].tolist() for row in graph.rows] == dense(graph).tolist()
    return graph


def kinds(graph):
    return {column.name: column.kind for column in graph.schema.columns}


def test_kinds_are_found_in_text():
    columns = {
        "number": ["1.5", "NA", "2", "-3"],
        "boolean": ["Yes", "no", None, "NO"],
        "category": ["a", "b", "a", None],
        "date": ["2024-01-31", None, "1 Feb 2024", "2024-03-01 10:00"],
        "text": ["red toy car", "blue toy train", "红色小火车", "火车 set"],
        "vector": ["[1, 2]", "[3, 4.5]", None, "[0 1]"],
    }
    graph = graph_of(columns | {"zip": ["02134", "10001", "02134", "94110"], "shop_id": ["7", "7", "9", "9"]})
    assert kinds(graph) == {name: name for name in columns} | {"zip": "category", "shop_id": "category"}


def test_typed_columns_keep_their_kinds():
    columns = {
        "number": [Decimal("1.50"), None],
        "boolean": [True, None],
        "category": pl.Series(["1", "2"], dtype=pl.Categorical),
        "date": [date(2024, 1, 1), None],
        "text": [["a", "b"], ["a"]],
        "vector": np.array([[0.1, 2], [3, 4]], np.float32),
    }
    others = {
        "at": [datetime(2024, 1, 1, 5, tzinfo=UTC), None],
        "blob": [b"\xff", b""],
        "more": [{"a": b"1"}] * 2,
    }
    assert kinds(graph_of(columns | others)) == {name: name for name in columns} | {"at": "date"}


def test_pandas_columns_keep_their_kinds():
    columns = {
        "number": pd.array([1, None], "Int64"),
        "category": pd.Categorical([1, None]),
        "date": pd.to_datetime(["2024-01-01 10:00+02:00", None]),
        "vector": [np.ones(2), None],
    }
    frame = pd.DataFrame(columns | {"label": [0.0, 1.0]})
    graph = checked(read_tables(frame, pd.DataFrame([[0, 1]]), TableOptions("label")))
    assert (kinds(graph), graph.classes) == ({name: name for name in columns}, ["0", "1"])


def test_numbers_are_raw_and_in_order_and_only_blanks_add_a_flag():
    assert graph_of({"b": [1000.5, 2, 3], "a": [7, 7, 7]}).x.tolist() == [[1000.5, 7], [2, 7], [3, 7]]
    assert graph_of({"b": [9.0, None, 1, 5]}).x.tolist() == [[9, 0], [5, 1], [1, 0], [5, 0]]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "(2)", "3-"], [1234.5, -2, -3]),
        (["1.234,5", "2.000", "3"], [1234.5, 2000, 3]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["12 kg", "0,5 kg", "3 kg"], [12, 0.5, 3]),
        (["1.250", "2.500", "3"], [1.25, 2.5, 3]),
    ],
)
def test_a_column_shows_how_its_numbers_are_spelled_and_requests_may_follow(cells, numbers):
    graph = graph_of({"x": cells})
    assert graph.x[:, 0].tolist() == numbers
    assert [Encoder(graph.schema).encode({"x": cell})[0][0] for cell in cells] == numbers


def test_an_ambiguous_number_follows_the_other_columns_or_an_option():
    cells = ["1,250", "3"]
    with pytest.raises(InputError, match=r"row 1, column 'x': found '1,250'.*--decimal"):
        graph_of({"x": cells})
    assert graph_of({"x": cells}, decimal="point").x[0, 0] == 1250
    assert graph_of({"x": cells, "y": ["0,5", "1"]}).x[0, 0] == 1.25


def test_an_ambiguous_date_follows_its_column_or_an_option():
    cells = ["02/01/1970", "03/01/1970"]
    with pytest.raises(InputError, match=r"found '02/01/1970'.*--date-order"):
        graph_of({"x": cells})
    assert graph_of({"x": cells}, date_order="mdy").x[0, 0] == 31
    assert graph_of({"x": [*cells, "13/01/1970"]}).x[0, 0] == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "about 3", "4"],
        [1.0, 2, 1e39, 4],
        ["2024-01-01", "2024-01-02", "2024-02-30", "2024-01-04"],
        [[1, 2], [1, 2], [1], [1, 2]],
        ["[1, 2]", "[1, 2]", "[1]", "[1, 2]"],
        [{"size": 3, "indices": [index], "values": [1.0]} for index in (0, 1, 3, 2)],
    ],
)
def test_one_bad_cell_is_an_error_and_not_another_kind(cells):
    with pytest.raises(InputError, match="row 3, column 'x': found"):
        graph_of({"x": cells})


def test_options_set_kinds_and_ignore_columns():
    graph = graph_of(
        {"Size": [1, 2, 1], "note": ["a", "b", "a"]}, kinds={"size": "category"}, ignore=["note"]
    )
    assert (kinds(graph), graph.schema.ignored) == ({"Size": "category"}, ["id", "label", "note"])
    assert json.loads(graph.rows[0]) == {"Size": 1, "note": "a"}
    with pytest.raises(InputError, match="--kind: found 'colour'"):
        graph_of({"x": [1, 2]}, kinds={"x": "colour"})


def test_other_ids_are_not_learned_from_but_distinct_quantities_are():
    rows = np.random.default_rng(0).permutation(200)
    ids = {"sku": [f"X-{row}" for row in rows], "n": rows + 5000, "userId": rows * 977}
    graph = graph_of(ids | {"revenue": rows * 977, "empty": [None] * 200})
    assert kinds(graph) == {"revenue": "number"}
    assert "Ignored 'sku', 'n', 'userId': it is another id." in graph.notes


def test_numbered_things_and_categorical_ids_are_ids():
    rows = np.random.default_rng(0).permutation(40) * 977
    names = pl.Series([f"u{row}" for row in rows], dtype=pl.Categorical)
    graph = graph_of({"account_number": rows, "userid": rows, "name": names, "volume": rows})
    assert kinds(graph) == {"volume": "number"}


def test_the_index_of_joined_frames_is_no_feature(read):
    parts = {"fraud": ["a"], "fine": ["b", "c", "d"]}
    frame = pd.concat(pd.DataFrame({"id": ids, "label": label}) for label, ids in parts.items())
    assert read(frame).schema.width == read(frame.to_csv()).schema.width == 0


@pytest.mark.parametrize("blank", ["NULL", "NA", "nan", "\\N", "?"])
@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_files_word_for_a_blank_is_the_same_as_a_requests_null(blank, kind):
    graph = graph_of({"x": ["red", blank, "red", blank]}, kinds={"x": kind})
    assert dense(graph)[1].tolist() == Encoder(graph.schema).encode({"x": None})[0].tolist() == [0, 1]


def test_na_among_codes_and_none_are_categories():
    graph = graph_of({"region": ["EU", "NA", None], "plan": ["None", "Basic", "NULL"]})
    assert [column.categories for column in graph.schema.columns] == [["eu", "na"], ["basic", "none"]]


def test_a_float32_category_is_the_one_that_a_request_names():
    graph = graph_of({"x": np.float32([0.1, 0.2])}, kinds={"x": "category"})
    assert Encoder(graph.schema).encode({"x": 0.1})[0].tolist() == [1, 0]


def test_booleans_may_mix_words_and_digits_and_tags_may_hold_a_blank():
    graph = graph_of({"flag": ["1", "true", "0", "No"], "tags": [["a", None], ["a"], [], None]})
    assert (kinds(graph), dense(graph)[:, 0].tolist()) == ({"flag": "boolean", "tags": "text"}, [1, 1, 0, 0])


def test_a_frequent_word_among_numbers_does_not_make_them_categories():
    with pytest.raises(InputError, match="row 31, column 'price': found 'unknown', expected a number"):
        graph_of({"price": [f"{n}.5" for n in range(30)] + ["unknown"] * 10})


def test_a_column_that_gives_the_label_away_is_named():
    rng, odd = np.random.default_rng(0), np.arange(200) % 2
    columns = {
        "refund": odd * 5 + rng.random(200),
        "closed": [None if flag else 1.0 for flag in odd],
        "status": np.array(["open", "shut"])[odd],
        "note": [f"ticket {n} was {['won', 'lost'][flag]} today" for n, flag in enumerate(odd)],
        "honest": odd + rng.normal(size=200),
    }
    warned = [note.split("'")[1] for note in graph_of(columns).notes if "almost perfectly" in note]
    assert warned == ["refund", "closed", "status", "note"]


def test_a_lone_vector_called_features_gives_a_plain_schema():
    graph = graph_of({"features": [[1, 2], [3, 4]]})
    assert (graph.schema.columns, graph.rows, graph.x.tolist()) == (None, None, [[1, 2], [3, 4]])
    graph = graph_of({"features": [{"size": 10**6, "indices": [5], "values": [2.0]}] * 2})
    assert (graph.x.shape, graph.x.nnz, graph.x[1, 5]) == ((2, 10**6), 2, 2)


@pytest.mark.parametrize("name", ["*", "a.*$", "row", "cell", "count", "literal", 'a"b', "价格"])
def test_any_name_is_just_a_name(read, name):
    quoted = name.replace('"', '""')
    for cells in (["1", "2,5", "3"], ["u", "v", "u"], ["2024-01-01"] * 3, ["a b", "a c", "b c"], ["[1]"] * 3):
        rows = "".join(map("{};{};{}\n".format, "abc", cells, "xyx"))
        graph = checked(read(f'id;"{quoted}";label\n{rows}'))
        assert list(kinds(graph)) == [name]
    assert read(f'"{quoted}";label\na;x\nb;y\nc;x\n').id_column == name
    assert read(f'id;"{quoted}"\na;x\nb;y\nc;x\n', label=name).classes == ["x", "y"]


VALUES = [
    st.floats(-1e30, 1e30),
    st.floats(-1e30, 1e30).map(repr),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.dates(),
    st.datetimes().map(str),
    st.text(max_size=8),
    st.text("ab c火车,.1", max_size=8),
    st.lists(st.floats(-100, 100), min_size=2, max_size=2),
]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(VALUES), min_size=1, max_size=3), st.data())
def test_training_and_requests_encode_any_table_alike(strategies, data):
    cells = [data.draw(st.lists(st.none() | values, min_size=3, max_size=3)) for values in strategies]
    columns = {f"c{at}": values for at, values in enumerate(cells)}
    graph = graph_of(columns, decimal="point")
    encode = Encoder(graph.schema).encode
    for row, vector in enumerate(dense(graph)):
        assert encode({name: values[row] for name, values in columns.items()})[0].tolist() == vector.tolist()
