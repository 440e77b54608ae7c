"""GraphSAGE with the GCN aggregator (Hamilton et al., 2017), as GLNN and its successors use it.

    h_v <- W (2 h_v + sum of h_u over v's neighbors) / (degree + 2) + b

The node counts twice because those papers' graphs already hold self-loops.
"""

from dataclasses import dataclass

from ..sparse import Sparse
from ..view import View, normalize_rows
from .gcn import Gcn


@dataclass(frozen=True, kw_only=True)
class Sage(Gcn):
    width: int = 128
    dropout: float = 0.0
    weight_decay: float = 5e-4

    def operator(self, view: View) -> Sparse:
        return view.derived("sage", lambda: Sparse(normalize_rows(view.looped(2)), view.device))
