"""BentoML: /predict takes each request alone, and /batched through its adaptive batching."""

import bentoml
from model import Models

OFF = {"enabled": False}


@bentoml.service(workers=1, metrics=OFF, monitoring=OFF, logging={"access": OFF})
class Peer:
    def __init__(self) -> None:
        self.models = Models()

    @bentoml.api
    async def predict(self, requests: list[dict]) -> list[dict]:
        return [self.models.answer(requests[0])]

    @bentoml.api(batchable=True, max_batch_size=32)
    async def batched(self, requests: list[dict]) -> list[dict]:
        return self.models.answer_together(requests)
