"""The GraphSAGE teacher behind FastAPI, looking up two hops for each request."""

import json
from pathlib import Path

import numpy as np
import orjson
import torch
from bare import bare_app, json_response
from fastapi import Request, Response
from model import SOURCES, prediction
from sage import Teacher

torch.set_num_threads(1)
(source,) = SOURCES.values()
classes = json.loads(Path(source["bundle"], "manifest.json").read_bytes())["classes"]
teacher, weights, app = Teacher(source["stored"], len(classes)), np.load(source["in_pyg"]), bare_app()
teacher.network.load_state_dict({name: torch.tensor(weights[name]) for name in weights if name != "answers"})
teacher.network.eval()
features = teacher.x.numpy()


@app.post("/predict")
async def predict(request: Request) -> Response:
    node = orjson.loads(await request.body())
    row = teacher.rows[node["id"]]
    stored, features[row] = features[row].copy(), node["features"]
    with torch.inference_mode():
        probabilities = teacher.logits(row).softmax(0).tolist()
    features[row] = stored
    return json_response(prediction(node["id"], probabilities, classes))
