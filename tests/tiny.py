"""Real bundles small enough to work out on paper, built without training."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onehop.core.encoding import FeatureSchema
from onehop.core.manifest import Manifest
from onehop.core.packing import Contents, write_bundle
from onehop.core.propagation import Propagation
from onehop.core.repository import publish, staging
from onehop.core.strings import Strings
from onehop.training.graph import adjacency_of

CLASSES = ["red", "blue"]
# The student is softmax(x), so the features log(p) give the probabilities p.
OWN = {"a": [0.9, 0.1], "b": [0.2, 0.8], "c": [0.4, 0.6], "7": [0.7, 0.3], "alone": [0.6, 0.4]}
EDGES = [("a", "b"), ("a", "c"), ("c", "7")]


def features(*probabilities):
    return np.log(probabilities).tolist()


def save_onnx(path, nodes, inputs, outputs, weights):
    def ports(widths):
        return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["b", w]) for n, w in widths.items()]

    tensors = [numpy_helper.from_array(np.asarray(w, np.float32), name) for name, w in weights.items()]
    steps = [helper.make_node(*n, **({"axis": 1} if n[0] == "Concat" else {})) for n in nodes]
    graph = helper.make_graph(steps, "g", ports(inputs), ports(outputs), tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)


def make_bundle(
    models,
    name="tiny",
    *,
    nodes=None,
    edges=EDGES,
    labels=None,
    weight=None,
    gamma=0.5,
    label_mode="ignore",
    head=None,
    frozen=None,
    **manifest,
):
    """Publish a version whose student is softmax(x @ weight). `nodes` maps ids to vectors."""
    nodes = nodes or {node: features(*own) for node, own in OWN.items()}
    ids, x = list(nodes), np.array(list(nodes.values()), np.float32)
    weight = np.eye(x.shape[1], 2) if weight is None else np.array(weight)
    classes = manifest.setdefault("classes", CLASSES)
    manifest.setdefault("features", FeatureSchema(width=x.shape[1]))
    ends = np.array([[ids.index(edge[0]), ids.index(edge[1])] for edge in edges], int).reshape(-1, 2)
    weights = np.array([edge[2] if len(edge) > 2 else 1.0 for edge in edges])
    contents = Contents(
        ids=Strings.of(ids),
        x=x,
        adjacency=adjacency_of(*ends.T, weights, len(ids), manifest.get("directed", False)),
        labels=np.array([classes.index(labels[i]) if i in (labels or {}) else -1 for i in ids]),
        frozen=frozen,
    )
    propagation = Propagation(kind="head" if head else "blend", gamma=gamma, labels=label_mode)
    with staging(models, name) as folder:
        save_onnx(
            folder / "student.onnx",
            [
                ("MatMul", ["features", "w"], ["z"]),
                ("Softmax", ["z"], ["own"]),
                ("Identity", ["own"], ["message"]),
            ],
            {"features": len(weight)},
            {"own": len(classes), "message": len(classes)},
            {"w": weight},
        )
        if head:
            head(folder / "combine.onnx")
        write_bundle(folder, Manifest(method="test", propagation=propagation, **manifest), contents)
        return publish(folder)
