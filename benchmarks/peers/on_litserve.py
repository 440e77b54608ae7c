"""LitServe, on the port given as its argument. $PEER_FAST_QUEUE=1 sends its answers through ZeroMQ."""

import os
import sys
from typing import Any

import litserve
from model import BATCH, WAIT_MS, Models


class Api(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.models = Models()

    def predict(self, x: Any) -> Any:
        return self.models.answer_together(x) if BATCH > 1 else self.models.answer(x)


if __name__ == "__main__":
    api = Api(max_batch_size=BATCH, batch_timeout=WAIT_MS / 1000)
    fast = os.environ.get("PEER_FAST_QUEUE") == "1"
    litserve.LitServer(api, accelerator="cpu", devices=1, fast_queue=fast).run(
        "127.0.0.1", sys.argv[1], log_level="error", generate_client_file=False, access_log=False
    )
