"""A two-layer GraphSAGE teacher in PyG, the shallowest that OneHop distils.

    python sage.py STORED.npz OUT.npz

trains it briefly, and writes its weights with its answers from the whole graph, which lookups must match.
"""

import sys
import warnings

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.nn import GraphSAGE

warnings.filterwarnings("ignore", "Sparse")
_WIDTH, _EPOCHS = 128, 20


def _tensor(matrix: csr_array) -> Tensor:
    parts = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=False)


class Teacher:
    def __init__(self, stored: str, classes: int) -> None:
        arrays = np.load(stored)
        self.rows = {name: row for row, name in enumerate(arrays["ids"].tolist())}
        self.x, indices = torch.from_numpy(arrays["x"]), arrays["indices"]
        self.adjacency = csr_array((np.ones(len(indices), np.float32), indices, arrays["indptr"]))
        self.network = GraphSAGE(self.x.shape[1], _WIDTH, 2, classes)

    def logits(self, row: int) -> Tensor:
        """Each layer runs for just the nodes that the next one reads, by a sparse product on rows of the CSR.

        PyG's `k_hop_subgraph` would run both on every edge within two hops, which is far slower.
        """
        first, second = self.network.convs
        starts = self.adjacency.indptr
        near = np.append(row, self.adjacency.indices[starts[row] : starts[row + 1]])
        hidden = first((self.x, self.x[near]), _tensor(self.adjacency[near])).relu()
        mean = hidden[1:].sum(0) / max(1, len(near) - 1)
        return second.lin_l(mean) + second.lin_r(hidden[0])


def main() -> None:
    stored, out = sys.argv[1:]
    labels = torch.from_numpy(np.load(stored)["labels"]).long()
    torch.manual_seed(0)
    teacher = Teacher(stored, int(labels.max()) + 1)
    network, adjacency = teacher.network, _tensor(teacher.adjacency)
    optimizer = torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(_EPOCHS):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(teacher.x, adjacency), labels).backward()
        optimizer.step()
    with torch.no_grad():
        answers = network.eval()(teacher.x, adjacency).softmax(1)
    np.savez(out, answers=answers, **network.state_dict())


if __name__ == "__main__":
    main()
