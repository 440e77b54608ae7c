"""MLServer, on the port given as its argument. Its input is `features`, or `node`, a node's JSON."""

import sys

import numpy as np
import orjson
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from model import BATCH, SOURCES, WAIT_MS, Model


class Runtime(MLModel):
    async def load(self) -> bool:
        self.model = Model(self.name)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        (given,) = payload.inputs
        if given.name == "features":
            x = np.array(given.data.root, np.float32).reshape(given.shape)
        else:
            x = self.model.matrix(list(map(orjson.loads, given.data.root)))
        found = self.model.probabilities(x)
        output = ResponseOutput(
            name="probabilities", datatype="FP32", shape=list(found.shape), data=found.ravel().tolist()
        )
        return InferenceResponse(model_name=self.name, outputs=[output])


async def main() -> None:
    settings = Settings(
        host="127.0.0.1",
        http_port=int(sys.argv[1]),
        grpc_port=0,
        metrics_endpoint=None,
        debug=False,
        gzip_enabled=False,
        parallel_workers=0,
    )
    batching = {"max_batch_size": BATCH, "max_batch_time": WAIT_MS / 1000} if BATCH > 1 else {}
    await MLServer(settings).start(
        [ModelSettings(name=name, implementation=Runtime, **batching) for name in SOURCES]
    )


if __name__ == "__main__":
    uvloop.run(main())
