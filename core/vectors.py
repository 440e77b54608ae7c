"""A node's features, in any of their three forms, as the student's vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from .contract import FLOAT32_MAX, STRICT, Numbers, SparseFeatures, validate
from .encoding import Encoder, FeatureSchema
from .errors import InputError, brief

_NUMBERS = TypeAdapter(Numbers, config=STRICT)
_LARGEST_SQUARE = FLOAT32_MAX**2


class Vectorizer:
    def __init__(self, schema: FeatureSchema) -> None:
        self.schema, self.width = schema, schema.width
        self.encoder = Encoder(schema)

    def __call__(self, node: Mapping[str, Any]) -> tuple[np.ndarray | None, int]:
        """The float32 vector (None if the node brings no features), and its number of unseen categories."""
        features, sparse = node.get("features"), node.get("sparse_features")
        if sparse is not None:
            if features is not None:
                raise InputError("features: found sparse_features too, expected only one of them")
            return self._from_sparse(sparse), 0
        if features is None:
            return None, 0
        if isinstance(features, dict):
            return self.encoder.encode(features)
        return self._from_dense(features), 0

    def matrix(self, x: np.ndarray) -> np.ndarray | None:
        """Many nodes' vectors as float32, or None if one of them may be wrong."""
        fits = x.shape[1] == self.width and x.dtype.kind in "fiu" and _surely_in_range(x)
        return np.ascontiguousarray(x, np.float32) if fits else None

    def _from_dense(self, features: object) -> np.ndarray:
        if isinstance(features, np.ndarray):
            if features.ndim != 1 or features.dtype.kind not in "fiu":
                raise InputError(
                    f"features: found {features.dtype} {features.shape}, expected a vector of numbers"
                )
        elif not isinstance(features, list):
            raise InputError(f"features: found {brief(features)}, expected {self._expected()}")
        if len(features) != self.width:
            raise InputError(f"features: found {len(features)} numbers, expected {self._expected()}")
        if isinstance(features, list):
            features = np.array(validate(_NUMBERS, features, "features"))
        return np.ascontiguousarray(_in_range(features, "features"), np.float32)

    def _from_sparse(self, sparse: SparseFeatures) -> np.ndarray:
        indices, values = sparse["indices"], sparse["values"]
        if len(indices) != len(values):
            raise InputError(
                f"sparse_features: found {len(indices)} indices and {len(values)} values, expected as many"
            )
        if indices and max(indices) >= self.width:
            raise InputError(
                f"sparse_features.indices: found {brief(max(indices))}, expected indices below {self.width}"
            )
        if len(set(indices)) != len(indices):
            raise InputError("sparse_features.indices: found a repeated index, expected each once")
        vector = np.zeros(self.width, np.float32)
        vector.put(indices, _in_range(np.array(values), "sparse_features.values"))
        return vector

    def _expected(self) -> str:
        return f"a list of {self.width}" + ("" if self.schema.columns is None else ", or values by column")


def _surely_in_range(values: np.ndarray) -> bool:
    """One dot product clears nearly every vector; NaN fails the comparison."""
    return float(np.vdot(values, values)) <= _LARGEST_SQUARE


def _in_range(values: np.ndarray, field: str) -> np.ndarray:
    if not _surely_in_range(values):
        fits = np.abs(values.astype(np.float64)) <= FLOAT32_MAX
        if not fits.all():
            at = int(fits.argmin())
            raise InputError(f"{field}[{at}]: found {values[at]}, expected a finite number within ±3.4e38")
    return values
