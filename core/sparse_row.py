"""A second back end for the student, for one mostly-zero row on the CPU.

A dense product reads every weight of the first layer, which for a bag of words is more than the core's cache
holds. This reads the rows of the non-zero features only.
"""

import math
from pathlib import Path
from typing import Self

import numpy as np

_LEAST_WIDTH = 256
_GEMM_DEFAULTS = {"alpha": 1.0, "beta": 1.0, "transA": 0}


class SparseRowStudent:
    def __init__(self, layers: list[tuple[np.ndarray, np.ndarray]]) -> None:
        (self._weight, self._bias), *self._later = layers
        self._most = len(self._weight) // 8
        # The largest activation that an input of size 1 can cause, which bounds the inputs that are safe.
        growth = math.prod(max(1.0, float(np.abs(w).sum(0).max() + np.abs(b).max())) for w, b in layers)
        self._largest_square = min(1e36 / growth, 1e18) ** 2

    @classmethod
    def read(cls, path: Path, width: int) -> Self | None:
        """None unless the file is a wide, plain MLP whose own state and message are both its softmax."""
        if width < _LEAST_WIDTH:
            return None
        import onnx

        graph = onnx.load(path, load_external_data=False).graph
        steps, tensors = list(graph.node), {tensor.name: tensor for tensor in graph.initializer}
        pattern = ["Gemm", "Relu"] * (len(steps) // 2)
        sources = ["features", *(step.output[0] for step in steps)]
        if (
            [step.op_type for step in steps] != [*pattern[:-1], "Softmax", "Identity"]
            or [step.input[0] for step in steps] != sources[:-1]
            or set(sources[-2:]) != {"own", "message"}
            or any(attribute.i not in (1, -1) for attribute in steps[-2].attribute)
        ):
            return None
        layers = []
        for step in steps[:-2:2]:
            settings = {item.name: onnx.helper.get_attribute_value(item) for item in step.attribute}
            if len(step.input) != 3 or not tensors.keys() >= set(step.input[1:]):
                return None
            if any(settings.get(name, default) != default for name, default in _GEMM_DEFAULTS.items()):
                return None
            weight, bias = (onnx.numpy_helper.to_array(tensors[name]) for name in step.input[1:])
            layers.append((np.array(weight.T if settings.get("transB") else weight, order="C"), bias.ravel()))
        return cls(layers)

    def __call__(self, vector: np.ndarray) -> np.ndarray | None:
        """Probabilities [1, classes], or None for a row that is too full, or large enough to overflow."""
        (filled,) = vector.astype(bool).nonzero()
        if len(filled) > self._most:
            return None
        values = vector.take(filled).astype(np.float32)
        if np.vdot(values, values) > self._largest_square:
            return None
        state = values.dot(self._weight.take(filled, 0))
        state += self._bias
        for weight, bias in self._later:
            state = np.maximum(state, 0.0).dot(weight)
            state += bias
        logits = state.tolist()
        top = max(logits)
        powers = [math.exp(logit - top) for logit in logits]
        total = sum(powers)
        return np.array([[power / total for power in powers]], np.float32)
