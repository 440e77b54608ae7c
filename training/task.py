"""What a method may learn from: a graph, training labels and validation labels."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..core.errors import InputError
from .scoring import class_weights
from .sparse import squared_lengths
from .view import View

_ROW_LENGTH = 4.0


class Task:
    """One node-classification problem. It keeps no label outside `train` and `validation`.

    x: float32 [N, width], scaled as the networks should see it.
    adjacency: [N, N] without self-loops; row v lists the nodes whose messages reach v.
    labels: [N] class indices. train, validation: indices of labelled nodes.
    hidden: bool [N]. Hidden nodes and their edges take no part in fitting. Training nodes can't be hidden.
        Validation nodes can, and are then scored with their edges restored.
    classes: how many there are; by default, as many as the labels kept here show.
    rescale: train on `gain * x`, whose rows have a standard length, so that one learning rate and weight
        decay suit any graph. Students and teachers that come out still take `x` as it is.
    featureless: `x` is each node's place in the graph at training, and so all zeros for a new node.

    Inside, nodes are renumbered: visible ones first, then the hidden validation nodes. `nodes` holds their
    original indices; the attributes `train` and `validation` are in the new numbering.
    """

    def __init__(
        self,
        x: np.ndarray | csr_array,
        adjacency: csr_array,
        labels: np.ndarray,
        train: np.ndarray,
        validation: np.ndarray,
        hidden: np.ndarray | None = None,
        device: str | torch.device = "cpu",
        classes: int | None = None,
        rescale: bool = True,
        featureless: bool = False,
    ) -> None:
        self.size, self.featureless = len(labels), featureless
        hidden = np.zeros(self.size, bool) if hidden is None else hidden
        if not len(train) or not len(validation):
            raise InputError(
                f"Found {len(train)} training and {len(validation)} validation nodes; "
                "expected at least one of each. Label more nodes."
            )
        if hidden[train].any() or min(labels[train].min(), labels[validation].min()) < 0:
            raise InputError("Training nodes must be visible, and training and validation nodes labelled.")
        self.device = torch.device(device)
        self.visible = np.flatnonzero(~hidden)
        self.nodes = np.concatenate([self.visible, validation[hidden[validation]]])
        place = np.full(self.size, -1)
        place[self.nodes] = np.arange(len(self.nodes))
        self.train, self.validation = place[train], place[validation]

        length = float(np.sqrt(squared_lengths(x)[self.visible].mean(dtype=np.float64)))
        self.gain = _ROW_LENGTH / length if rescale and length > 0 else 1.0

        def view(nodes: np.ndarray) -> View:
            rows = x[nodes]
            rows *= self.gain
            return View(rows, adjacency[nodes][:, nodes] if hidden.any() else adjacency, self.device)

        self.fitting = view(self.visible)
        """The visible nodes: all that gradients may depend on."""
        self.checking = view(self.nodes) if len(self.nodes) > len(self.visible) else self.fitting
        """The visible nodes and the hidden validation nodes."""
        self.validation_labels = labels[validation].astype(np.int64)
        self.train_labels: Tensor = torch.as_tensor(labels[train].astype(np.int64), device=self.device)
        self.classes = classes or int(max(labels[train].max(), labels[validation].max())) + 1
        weights = class_weights(labels[train], self.classes)
        self.class_weights: Tensor = torch.as_tensor(weights, device=self.device)

    def view_of(self, x: np.ndarray | csr_array, adjacency: csr_array) -> View:
        """Any graph, as this task's networks expect it."""
        return View(x * self.gain, adjacency, self.device)
