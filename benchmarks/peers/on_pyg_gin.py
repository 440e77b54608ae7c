"""A bundle's `gin` in PyG, with the same weights, behind FastAPI with orjson and no validation."""

import json
from pathlib import Path

import numpy as np
import orjson
import torch
from bare import bare_app, json_response
from fastapi import Request, Response
from model import SOURCES, prediction
from torch import Tensor, nn
from torch_geometric.nn import GINConv, global_add_pool


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class Gin(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            GINConv(_mlp(width if at else inputs, width, width)) for at in range(layers)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))
        self.head = _mlp(layers * width, width, classes)
        self.register_buffer("mean_size", torch.tensor(1.0))

    def forward(self, h: Tensor, edge_index: Tensor) -> Tensor:
        sums = []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = norm(conv(h, edge_index)).relu()
            sums.append(global_add_pool(h, None))
        return self.head(torch.cat(sums, 1) / self.mean_size)


torch.set_num_threads(1)
(source,) = SOURCES.values()
manifest = json.loads(Path(source["bundle"], "manifest.json").read_bytes())
classes, settings = manifest["classes"], manifest["provenance"]["settings"]
atoms = np.array(manifest["graphs"]["categories"][0]["values"])
network, app = Gin(len(atoms), settings["width"], settings["layers"], len(classes)).eval(), bare_app()
weights = {name: torch.tensor(values) for name, values in np.load(source["in_pyg"]).items()}
network.load_state_dict(network.state_dict() | weights)


@app.post("/predict/graph")
async def predict(request: Request) -> Response:
    graph = orjson.loads(await request.body())
    x, edges = (np.array(graph["nodes"]) == atoms).astype(np.float32), np.array(graph["edges"]).T
    with torch.inference_mode():
        logits = network(torch.from_numpy(x), torch.from_numpy(np.hstack([edges, edges[::-1]])))
        probabilities = logits[0].softmax(0).tolist()
    return json_response(prediction(graph["id"], probabilities, classes))
