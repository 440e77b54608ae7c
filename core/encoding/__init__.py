"""Raw column values to the vector that the student reads."""

from .encoder import Encoder
from .schema import FeatureSchema

__all__ = ["Encoder", "FeatureSchema"]
