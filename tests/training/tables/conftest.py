import pytest

from onehop.training.tables import TableOptions, read_tables

NODES = """id,price,brand,label
a,1.5,Acme,red
b,1200.25,Bolt,blue
c,-3,Acme,red
d,4,Bolt,
"""
EDGES = "source,target\na,b\nb,c\n"


@pytest.fixture
def read(tmp_path):
    """Read tables given as text, bytes, paths or data frames."""

    def read(nodes=NODES, edges=EDGES, label="label", **options):
        sources = []
        for name, source in (("nodes.csv", nodes), ("edges.csv", edges)):
            if isinstance(source, str | bytes):
                (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
                source = tmp_path / name
            sources.append(source)
        return read_tables(*sources, TableOptions(label, **options))

    read.nodes, read.edges = NODES, EDGES
    return read


@pytest.fixture
def essence():
    """What training sees of a graph, in a form that can be compared."""

    def essence(graph):
        x = graph.x.toarray() if hasattr(graph.x, "toarray") else graph.x
        adjacency = graph.adjacency.toarray().tolist()
        return list(graph.ids), x.tolist(), graph.classes, graph.labels.tolist(), adjacency

    return essence
