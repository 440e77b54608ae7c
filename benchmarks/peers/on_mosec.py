"""mosec. Its workers never see headers, so /binary takes a model's name, padded, and then a bare tensor."""

from typing import Any

import numpy as np
import orjson
from model import BATCH, WAIT_MS, Models
from mosec import Runtime, Server, Worker

NAME_BYTES = 16


class Json(Worker):
    def __init__(self) -> None:
        super().__init__()
        self.models = Models()

    def deserialize(self, data: bytes) -> Any:
        return orjson.loads(data)

    def forward(self, data: Any) -> Any:
        return self.models.answer_together(data) if BATCH > 1 else self.models.answer(data)

    def serialize(self, data: Any) -> bytes:
        return orjson.dumps(data)


class Binary(Json):
    resp_mime_type = "application/octet-stream"

    def deserialize(self, data: bytes) -> Any:
        return data

    def forward(self, data: bytes) -> np.ndarray:
        model = self.models[data[:NAME_BYTES].rstrip().decode()]
        return model.probabilities(
            np.frombuffer(data, np.float32, offset=NAME_BYTES).reshape(-1, model.width)
        )

    def serialize(self, data: np.ndarray) -> bytes:
        return data.tobytes()


if __name__ == "__main__":
    server = Server()
    batched = Runtime(Json, max_batch_size=BATCH, max_wait_time=int(WAIT_MS))
    server.register_runtime({"/predict": [batched], "/binary": [Runtime(Binary)]})
    server.run()
