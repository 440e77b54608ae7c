"""The fitted encoder."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from .schema import FeatureSchema


class Encoder:
    def __init__(self, schema: FeatureSchema) -> None:
        self.schema = schema

    def encode(self, values: Mapping[str, Any]) -> tuple[np.ndarray, int]:
        """One node's float32 vector, and how many of its categories training never saw."""
        raise InputError(f"features: found columns, expected a list of {self.schema.width} numbers")
