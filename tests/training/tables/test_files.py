import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onehop.core.errors import InputError
from onehop.training.tables import TableOptions, read_tables
from onehop.training.tables.delimited import read_delimited

SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "titles": lambda text: "Products\nExported,2024-01-01\n\n" + text,
    "padded title": lambda text: "Products,,,\n,,,\n" + text,
    "remarks": lambda text: "# made by hand\n" + text + "# the end\n",
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace("\n", "\n\n  \n", 2) + ",\n\n",
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "two files joined": lambda text: text.replace("\nb,", "\n" + text.partition("\n")[0] + "\nb,"),
    "header case": lambda text: text.partition("\n")[0].upper() + " \n" + text.partition("\n")[2],
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_read_like_clean_ones(read, essence, way):
    assert essence(read(SAVED[way](read.nodes), SAVED[way](read.edges))) == essence(read())


def test_totals_are_dropped_but_a_node_called_total_is_not(read):
    assert list(read(read.nodes + "Total,1202.75,,\n").ids) == ["a", "b", "c", "d"]
    assert list(read(read.nodes + "Total,7,,\n").ids)[-1] == "Total"


def test_every_format_gives_the_same_graph(read, essence, tmp_path):
    frame, data = pl.read_csv(read.nodes.encode()), read.nodes.encode()
    frame.write_parquet(tmp_path / "n.parquet")
    frame.write_ndjson(tmp_path / "n.jsonl")
    frame.select("id", "label", features=pl.struct("price", "brand")).write_ndjson(
        tmp_path / "n.nested.jsonl"
    )
    frame.write_json(tmp_path / "n.json")
    frame.write_csv(tmp_path / "n.csv.zst", compression="zstd")
    for suffix, module in (("gz", gzip), ("bz2", bz2), ("XZ", lzma)):
        (tmp_path / f"n.csv.{suffix}").write_bytes(module.compress(data))
    pandas = pd.read_csv(io.BytesIO(data))
    for source in [*tmp_path.glob("n.*"), frame, pandas, pandas.set_index("id"), pandas.convert_dtypes()]:
        assert essence(read(source)) == essence(read()), source


def test_json_may_mix_types_and_hold_nan_and_edges_may_be_lists(read, tmp_path):
    rows = [{"id": 1, "x": 1, "label": "r"}, {"id": "b", "x": float("nan"), "label": 2}]
    (tmp_path / "e.jsonl").write_text('[1, "b"]\n')
    graph = read("\n\n".join(map(json.dumps, rows)), tmp_path / "e.jsonl")
    assert (list(graph.ids), graph.x.tolist(), graph.adjacency.nnz) == (["1", "b"], [[1, 0], [1, 1]], 2)


def test_archives_give_up_their_tables(read, essence, tmp_path):
    expected = essence(read())
    with tarfile.open(tmp_path / "g.tgz", "w:gz") as tar, zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        for name in ("nodes.csv", "edges.csv"):
            tar.add(tmp_path / name, f"data/{name}")
            archive.write(tmp_path / name, name)
        archive.writestr("other.csv", "")
    assert essence(read(tmp_path / "g.tgz", tmp_path / "g.tgz")) == expected
    assert essence(read(tmp_path / "g.zip/nodes.csv", tmp_path / "g.zip")) == expected
    with pytest.raises(InputError, match=r"name the table of nodes as .*g\.zip/FILE"):
        read(tmp_path / "g.zip")


def test_another_encoding_is_asked_for_and_then_read(read):
    nodes = read.nodes.replace("blue", "bleu é").encode("cp1252")
    with pytest.raises(InputError, match=r"nodes\.csv, line 3: .*--encoding"):
        read(nodes)
    with pytest.raises(InputError, match="line 3003: "):
        read(nodes.replace(b"\n", b"\n" + b"z,1,y,red\n" * 3000, 1))
    assert read(nodes, encoding="cp1252").classes == ["bleu é", "red"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c,-3,Acme", "c,-3,Acme, Inc", "line 4: found 5 fields"),
        ("c,-3,Acme", "c,Acme", "line 4: found 3 fields"),
        ("c,-3,Acme,red", "c", "line 4: found 1 field"),
        ("c,-3,Acme,red", 'c,-3,Acme,"red', "line 4: found a quote that does not close"),
        (
            "Bolt,blue\nc,-3",
            '"Bo\nlt",blue\nc,#REF!',
            "line 5, column 'price': found '#REF!', expected a number",
        ),
        ("brand", "price", "line 1, column '3': found 'price'"),
        ("label", "kind", "--label: found 'label', expected a column of nodes.csv: 'id', 'price'"),
    ],
)
def test_a_fault_names_its_line(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(read.nodes.replace(old, new))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("n.csv", b"\n", "empty file"),
        ("n.csv", b"id,label\n", "no rows"),
        ("n.csv.gz", gzip.compress(b"id,label\n")[:-9], "cannot be read"),
        ("n.parquet", b"PAR1", "as Parquet"),
        ("n.jsonl", b'{"id": 1}\n{"id": \n', "line 2"),
        ("n.csv", b"id,^x$,label\na,1,b\n", "rename it"),
        ("n.xlsx", b"PK", "save it as CSV"),
    ],
)
def test_an_unreadable_file_is_refused_by_name(read, tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_quotes_in_a_tab_separated_file_may_be_plain_text():
    (table,) = read_delimited(
        io.StringIO('a\tb\n1\t"Big" pipe\n2\t6" pipe\n'), "t", ".tsv", lambda fields: True
    )
    assert table.frame["b"].to_list() == ['"Big" pipe', '6" pipe']


CELLS = st.text('ab1 ,;\t"\n#é', max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.booleans(),
    st.sampled_from([None, 1, 3]),
)
def test_what_the_csv_module_writes_reads_back_with_its_lines(rows, separator, gap, piece):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_MINIMAL)
    writer.writerow(["id", "x", "y"])
    for number, row in enumerate(rows):
        text.write("\n" * gap)
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow([number, *row])
    text.seek(0)
    tables = list(read_delimited(text, "t", ".csv", lambda fields: "id" in fields, piece))
    assert [row[1:] for table in tables for row in table.frame.rows()] == [
        tuple(cell.strip() or None for cell in row) for row in rows
    ]
    assert [line for table in tables for line in table.lines] == lines


@given(
    st.lists(st.tuples(st.integers(0, 70), st.sampled_from([*',;"\n \t#1{[', "", "id", "NaN"])), max_size=4)
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, edits):
    folder = tmp_path_factory.mktemp("damaged")
    text = "id,x,label\na,1.5,r\nb,2,s\nc,3,r\n@source,target,weight\na,b,1\nb,c,2\na,c,3\n"
    for at, new in edits:
        text = text if text[at : at + 1] == "@" else text[:at] + new + text[at + 1 :]
    for name, part in zip("ne", text.split("@"), strict=True):
        (folder / name).write_text(part)
    try:
        graph = read_tables(folder / "n", folder / "e", TableOptions("label"))
    except InputError:
        return
    assert graph.x.shape[0] == len(graph.ids) == len(graph.labels) == graph.adjacency.shape[0]
