"""FastAPI with orjson, and no validation."""

import numpy as np
import orjson
from bare import bare_app, json_response
from fastapi import Request, Response
from model import Models

HEADER_LENGTH = "inference-header-content-length"
models, app = Models(), bare_app()


@app.post("/predict")
async def predict(request: Request) -> Response:
    return json_response(models.answer(orjson.loads(await request.body())))


@app.post("/v2/models/{name}/infer")
async def infer(request: Request) -> Response:
    """Just enough of the Open Inference Protocol for one binary tensor each way."""
    body, at = await request.body(), int(request.headers[HEADER_LENGTH])
    x = np.frombuffer(body, np.float32, offset=at).reshape(orjson.loads(body[:at])["inputs"][0]["shape"])
    found = models[request.path_params["name"]].probabilities(x)
    output = {"name": "probabilities", "datatype": "FP32", "shape": found.shape}
    head = orjson.dumps({"outputs": [output | {"parameters": {"binary_data_size": found.nbytes}}]})
    return Response(head + found.tobytes(), headers={HEADER_LENGTH: str(len(head))})
