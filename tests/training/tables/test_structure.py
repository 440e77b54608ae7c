import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onehop.core.errors import InputError
from onehop.core.stamp import Stamp
from onehop.training.tables import TableOptions, read_tables


def pairs(graph):
    """(source, target) to weight, for each message that is sent."""
    matrix = graph.adjacency.tocoo()
    return {
        (graph.ids[a], graph.ids[b]): w for a, b, w in zip(matrix.col, matrix.row, matrix.data, strict=True)
    }


def told(graph):
    return "\n".join(graph.notes)


def test_awkward_ids_stay_distinct(read):
    ids = [
        "007",
        "7",
        "NA",
        "9007199254740993",
        "9007199254740992",
        "6f9619ff-8b86-d011-b42d-00c04fc964ff",
        "1e3",
    ]
    nodes = "id,label\n" + "".join(f"{name},{'xy'[at % 2]}\n" for at, name in enumerate(ids))
    graph = read(nodes, "007,NA\n9007199254740993,7\n1e3,7\n07,7\n", directed=True)
    assert list(graph.ids) == ids
    assert set(pairs(graph)) == {("007", "NA"), ("9007199254740993", "7"), ("1e3", "7")}


def test_a_repeated_id_names_both_lines(read):
    with pytest.raises(InputError, match=r"line 6, column 'id': found 'b', .* line 3 has"):
        read(read.nodes + "b,1,Acme,red\n")


def test_the_id_column_is_the_one_that_the_edges_use(read):
    graph = read("id,sku,label\n1,a,x\n2,b,y\n3,c,x\n")
    assert (graph.id_column, list(graph.ids), graph.schema.width) == ("sku", ["a", "b", "c"], 0)


def test_two_columns_that_fit_the_edges_are_not_guessed_between(read):
    nodes = "old,new,label\na,c,x\nb,a,y\nc,b,x\n"
    with pytest.raises(InputError, match="'old', 'new'; name the id column with --id"):
        read(nodes)
    assert list(read(nodes, id="new").ids) == ["c", "a", "b"]


@pytest.mark.parametrize(("edges", "first"), [("0.0e+00 2.0e+00\n", "0"), ("1,3\n", "1")])
def test_without_ids_the_edges_show_where_row_numbers_start(read, edges, first):
    graph = read("x,label\n0.5,a\n0.25,b\n0.5,a\n", edges)
    assert graph.ids[0] == first
    assert graph.adjacency.toarray()[0].tolist() == [0, 0, 1]


def test_row_numbers_that_could_start_anywhere_are_refused(read):
    with pytest.raises(InputError, match="row numbers from 0 or from 1"):
        read("x,label\n0.5,a\n0.25,b\n0.5,a\n", "1,2\n")
    with pytest.raises(InputError, match="line 3: found an empty row"):
        read("x,label\n0.5,a\n,\n0.25,b\n0.5,a\n", "0,2\n")


@pytest.mark.parametrize(
    "edges",
    [
        "a,b\nb,c\n",
        "a  b \n b\tc\n",
        "# Nodes: 4\n# From\tTo\na\tb\nb\tc\n",
        "buyer,seller\na,b\nb,c\n",
        "To,From\nb,a\nc,b\n",
        ",0,1\n0,a,b\n1,b,c\n",
        "0,1\na,b\nb,c\n",
        "0,1,2\na,b,5\nb,c,5\n",
        "to_account,from_account\nb,a\nc,b\n",
        "accountDst,accountSrc,via\nb,a,d\nc,b,d\n",
        "receiver_id,sender_id\nb,a\nc,b\n",
        "x,y,start,end\na,b,2020,2021\nb,c,2020,2022\n",
        "when,buyer,seller\n2020,a,b\n2021,b,c\n",
        "a,b,1700000000\nb,c,1700000001\n",
    ],
)
def test_edge_lists_with_any_header_or_none_keep_their_direction(read, edges):
    graph = read(edges=edges, directed=True)
    assert pairs(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert "dropped" not in told(graph)


def numbered(ids):
    return "id,label\n" + "".join(f"{name},{name % 2}\n" for name in ids)


def test_zero_and_one_are_an_edge_only_where_both_are_nodes(read):
    assert ("0", "1") in pairs(read(numbered(range(4)), "0,1\n2,3\n"))
    assert "dropped" not in told(read(numbered(range(1, 5)), "0,1\n2,3\n"))


def test_a_saved_index_is_not_taken_for_the_source(read):
    with pytest.raises(InputError, match="--source and --target"):
        read(numbered(range(6)), "0,3,4\n1,5,2\n2,4,1\n")


def test_edges_that_count_from_another_number_than_the_ids_are_refused(read):
    nodes, edges = numbered(range(1, 6)), "source,target\n0,1\n1,2\n2,3\n3,4\n"
    with pytest.raises(InputError, match=r"from 0 to 4, but the ids of nodes\.csv run from 1 to 5"):
        read(nodes, edges)
    assert len(pairs(read(nodes, edges, id="id"))) == 6


def test_a_column_called_id_does_not_win_over_one_that_fits_better(read):
    nodes = "id,account,label\n1,2,x\n2,3,y\n3,4,x\n4,9,y\n"
    with pytest.raises(InputError, match="fit 'account' better than 'id'"):
        read(nodes, "2,3\n3,4\n4,9\n9,2\n")


def test_a_label_of_spaces_is_blank_in_a_data_frame(read):
    graph = read(pl.DataFrame({"id": list("abc"), "label": ["x", " ", "y"]}))
    assert (graph.classes, graph.labels.tolist()) == (["x", "y"], [0, -1, 1])


def test_a_position_may_be_an_int(read):
    assert read(label=-1, ignore=[2], kinds={3: "category"}).schema.ignored == ["id", "label", "price"]


def test_three_columns_of_ids_must_be_named(read):
    edges = "x,y,z\na,b,c\n"
    with pytest.raises(InputError, match="--source and --target"):
        read(edges=edges)
    assert set(pairs(read(edges=edges, source="z", target="x", directed=True))) == {("c", "a")}


def test_weights_are_found_by_name_and_the_last_one_counts(read):
    edges = "source,target,Weight\na,b,2\nb,a,0.5\nc,d,0\n"
    assert pairs(read(edges=edges)) == {("a", "b"): 0.5, ("b", "a"): 0.5}
    assert set(pairs(read(edges=edges, weight="none")).values()) == {1}
    assert pairs(read(edges="a b 2\n", weight="3", directed=True)) == {("a", "b"): 2}
    with pytest.raises(InputError, match="line 2, column 'Weight': found '-2'"):
        read(edges=edges.replace("2", "-2"))


def test_repeats_loops_and_unknown_nodes_are_dropped_and_counted(read):
    graph = read(edges=read.edges + "b,a\nb,c\nd,d\na,zz\n")
    assert pairs(graph) == pairs(read())
    assert "dropped 2 repeats and 1 self-loop" in told(graph)
    assert "dropped 1 edge to nodes that are not in nodes.csv, such as 'zz' (line 7)" in told(graph)


def test_ids_that_evidently_do_not_match_stop_with_examples(read):
    with pytest.raises(InputError, match=r"2 of 2 edges .* 'A' \(line 2\).* look like 'a', 'b'"):
        read(edges=read.edges.upper())
    with pytest.raises(InputError, match=r"1 of 1 edge .* 'zz'"):
        read(edges="via,source,target\na,b,zz\n")


def test_blank_labels_are_unlabelled_and_spellings_are_one_class(read):
    def classes(*labels):
        graph = read("id,label\n" + "".join(map("{},{}\n".format, "abcdef", labels)))
        return [graph.classes[label] if label >= 0 else None for label in graph.labels]

    assert classes("Toys", "toys", "Toys", "", "NA", "games") == ["Toys", "Toys", "Toys", None, None, "games"]
    assert classes("1.0", "1", "-1", "nan") == ["1", "1", "-1", None]
    assert classes("EU", "NA", "SA") == ["EU", "NA", "SA"]
    assert classes("a", "A", "b") == ["a", "A", "b"]


def test_a_label_that_is_no_class_is_refused(read):
    with pytest.raises(InputError, match="only the class 'red'"):
        read(read.nodes.replace("blue", "red"))
    with pytest.raises(InputError, match="50 different labels"):
        read(pl.DataFrame({"id": range(50), "label": [n / 7 for n in range(50)]}), "0,1\n")


def test_a_table_without_a_header_is_addressed_by_position(read):
    graph = read("a\t0\t1\tx\nb\t1\t0\ty\nc\t1\t1\tx\n", label="-1")
    assert (list(graph.ids), graph.x.tolist(), graph.schema.columns) == (
        list("abc"),
        [[0, 1], [1, 0], [1, 1]],
        None,
    )
    assert read(label="-1").label_column == "label"


def test_a_split_column_gives_roles_and_is_no_feature(read):
    nodes = "id,split,label\na,Train,x\nb,val,y\nc,test,x\nd,,y\n"
    graph = read(nodes)
    assert (graph.roles.tolist(), graph.schema.width) == ([0, 1, 2, -1], 0)
    assert read(nodes, ignore=["split"]).roles is None
    with pytest.raises(InputError, match="line 3, column 'split': found 'later'"):
        read(nodes.replace("val", "later"))


def test_a_split_by_time_trains_on_the_past(read):
    days = [31, 2, 3, 4, 5, 6, 7, 8, 9, 1]
    nodes = "id,seen,label\n" + "".join(f"{n},{day}/01/2024,{n % 2}\n" for n, day in enumerate(days))
    graph = read(nodes, "0,1\n", split_by_time="seen")
    assert (graph.roles.tolist(), graph.schema.width) == ([2, 0, 0, 0, 0, 0, 1, 1, 2, 0], 0)


def test_the_stamp_is_read_and_is_no_feature(read):
    nodes = "id,onehop_stamp,label\na,log:7,x\nb,log:7,y\nc,,x\n"
    graph = read(nodes)
    assert (graph.stamp, graph.schema.width) == (Stamp(log="log", graph_version=7), 0)
    with pytest.raises(InputError, match="line 4"):
        read(nodes.replace("c,,", "c,log:8,"))


@settings(max_examples=30)
@given(
    st.lists(st.text(min_size=1, max_size=3), min_size=2, max_size=6, unique=True), st.booleans(), st.data()
)
def test_edges_equal_a_slow_reference(ids, directed, data):
    name = st.sampled_from(ids)
    edges = data.draw(st.lists(st.tuples(name, name, st.integers(1, 9)), min_size=1))
    expected = {}
    for source, target, weight in edges:
        if source != target:
            expected |= {(source, target): weight} | ({} if directed else {(target, source): weight})
    nodes = pl.DataFrame({"id": ids, "label": [at % 2 for at in range(len(ids))]})
    table = pl.DataFrame(edges, ["source", "target", "weight"], orient="row")
    assert pairs(read_tables(nodes, table, TableOptions("label", directed=directed))) == expected


@pytest.mark.parametrize(
    ("nodes", "edges", "label", "shape", "count"),
    [
        ("cora.tgz", "cora.tgz", "-1", (2708, 1433), 5278),
        ("citeseer.tgz", "citeseer.tgz", "-1", (3312, 3703), 4536),
        ("facebook/facebook_target.csv", "facebook/facebook_edges.csv", "page_type", (22470, 2048), 170823),
        ("german-credit/german.csv", "german-credit/german_edges.txt.gz", "GoodCustomer", (1000, 39), 21742),
        ("airports/labels-usa-airports.txt", "airports/usa-airports.edgelist", "label", (1190, 0), 13599),
    ],
)
def test_real_tables_read_as_they_are(real_data, read, nodes, edges, label, shape, count):
    graph = read(real_data / "tables" / nodes, real_data / "tables" / edges, label)
    assert (graph.x.shape, graph.adjacency.nnz) == (shape, 2 * count)
