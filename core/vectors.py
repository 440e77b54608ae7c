"""A node's features, in any of their three forms, as the student's vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from .contract import FLOAT32_MAX, STRICT, Numbers, SparseFeatures, validate
from .encoding import Encoder, FeatureSchema
from .errors import InputError, brief

_NUMBERS = TypeAdapter(Numbers, config=STRICT)


class Vectorizer:
    def __init__(self, schema: FeatureSchema) -> None:
        self.schema, self.width = schema, schema.width
        self._encode = Encoder(schema).encode

    def __call__(self, node: Mapping[str, Any]) -> tuple[np.ndarray | None, int]:
        """The vector (None if the node brings no features), and its number of unseen categories."""
        features, sparse = node.get("features"), node.get("sparse_features")
        if sparse is not None:
            if features is not None:
                raise InputError("features: found sparse_features too, expected only one of them")
            return self._from_sparse(sparse), 0
        if features is None:
            return None, 0
        if isinstance(features, dict):
            return self._encode(features)
        return self._from_dense(features), 0

    def _from_dense(self, features: object) -> np.ndarray:
        if not (isinstance(features, np.ndarray | list)):
            raise InputError(f"features: found {brief(features)}, expected {self._expected()}")
        if isinstance(features, np.ndarray) and (features.ndim != 1 or features.dtype.kind not in "fiu"):
            raise InputError(
                f"features: found {features.dtype} {features.shape}, expected a vector of numbers"
            )
        if len(features) != self.width:
            raise InputError(f"features: found {len(features)} numbers, expected {self._expected()}")
        if isinstance(features, list):
            features = np.array(validate(_NUMBERS, features, "features"))
        return _in_range(features, "features")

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
        vector[indices] = _in_range(np.array(values), "sparse_features.values")
        return vector

    def _expected(self) -> str:
        return f"a list of {self.width}" + ("" if self.schema.columns is None else ", or values by column")


def _in_range(values: np.ndarray, field: str) -> np.ndarray:
    # One dot product clears nearly every vector; NaN fails the comparison.
    if not float(np.vdot(values, values)) <= FLOAT32_MAX**2:
        fits = np.abs(values.astype(np.float64)) <= FLOAT32_MAX
        if not fits.all():
            at = int(fits.argmin())
            raise InputError(f"{field}[{at}]: found {values[at]}, expected a finite number within ±3.4e38")
    return values
