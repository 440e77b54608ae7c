"""FastAPI with pydantic, as its tutorial writes it. Each form has a route, so no union is searched."""

from typing import Any

from bare import bare_app
from model import Models
from pydantic import BaseModel

models, app = Models(), bare_app()


class Stored(BaseModel):
    model: str
    id: str


class Dense(Stored):
    features: list[float]


class Entries(BaseModel):
    indices: list[int]
    values: list[float]


class Sparse(Stored):
    sparse_features: Entries


class Columns(Stored):
    features: dict[str, float | bool | str | None]


class Row(BaseModel):
    id: str
    features: list[float]


class Batch(BaseModel):
    model: str
    nodes: list[Row]


class Prediction(BaseModel):
    id: str
    label: str
    confidence: float
    probabilities: dict[str, float]


class Predictions(BaseModel):
    predictions: list[Prediction]


@app.post("/dense", response_model=Prediction)
async def dense(node: Dense) -> dict[str, Any]:
    return models.answer(vars(node))


@app.post("/sparse", response_model=Prediction)
async def sparse(node: Sparse) -> dict[str, Any]:
    return models.answer(vars(node) | {"sparse_features": vars(node.sparse_features)})


@app.post("/id", response_model=Prediction)
async def stored(node: Stored) -> dict[str, Any]:
    return models.answer(vars(node))


@app.post("/columns", response_model=Prediction)
async def columns(node: Columns) -> dict[str, Any]:
    return models.answer(vars(node))


@app.post("/batch", response_model=Predictions)
async def batch(request: Batch) -> dict[str, Any]:
    return models.answer({"model": request.model, "nodes": list(map(vars, request.nodes))})
