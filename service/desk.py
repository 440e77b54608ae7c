"""Where predictions are scheduled.

Small requests that arrive in one turn of the event loop share their work where that saves any, with no
timer: a lone request does not wait. Large ones go to a thread, so that small ones are not stuck behind them.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..core.errors import OneHopError, UnavailableError
from ..core.predictor import Predictor
from ..core.scores import Scores
from .events import logger
from .exchange import Answer, Exchange, Request
from .metrics import Metrics
from .registry import Registry

SMALL_BODY = 256 << 10
_SMALL_BATCH = 256
_SMALL_NEIGHBORHOODS = 50_000
_LARGE_QUEUE = 32

T = TypeVar("T")
Finish = Callable[[Predictor, Request, Scores], None]


def failure() -> OneHopError:
    """Log the exception that is being handled, and return what its request is told."""
    logger.exception("prediction failed")
    return OneHopError("the model failed; the server's log has the cause")


class Desk:
    def __init__(self, registry: Registry, metrics: Metrics | None, max_queue: int) -> None:
        self._registry, self._metrics, self._max_queue = registry, metrics, max_queue
        self._waiting: dict[Predictor, list[tuple[Request, Scores, Finish]]] = {}
        self._plain: dict[str | None, list[tuple[bytes, Callable[[bytes | None], None]]]] = {}
        self._queued = self._offloaded = 0
        self._thread = ThreadPoolExecutor(1, "onehop-large")
        self.loop: asyncio.AbstractEventLoop

    def check_room(self) -> None:
        """Call before parsing, so that a refusal costs little."""
        if self._queued >= self._max_queue:
            raise UnavailableError("overloaded: too many requests are waiting; try again")

    def enqueue(self, request: Request, finish: Finish) -> bool:
        """Have `finish` called by the end of this turn of the loop. False if the request needs a thread."""
        nodes = request.get("size") or len(request.get("nodes") or ())
        if nodes > _SMALL_BATCH or not (model := self._registry.find(request)):
            return False
        predictor = model.predictor
        scores = predictor.begin(request)
        if (nodes > 8 or scores.explain) and predictor.scorer.neighbors_read(scores) > _SMALL_NEIGHBORHOODS:
            return False
        if predictor.gains_from_batching:
            self._waiting.setdefault(predictor, []).append((request, scores, finish))
        else:
            self._run(predictor, [scores])
            finish(predictor, request, scores)
        self._count()
        return True

    def enqueue_plain(self, model: str | None, body: bytes, finish: Callable[[bytes | None], None]) -> bool:
        """For a body that is probably plain, and gives this as its `model`. False if there is no room.

        By the end of this turn of the loop, `finish` gets the answer, or None if it is not plain.
        """
        if self._queued >= self._max_queue:
            return False
        self._count()
        self._plain.setdefault(model, []).append((body, finish))
        return True

    def flush(self) -> None:
        waiting, plain, self._waiting, self._plain, self._queued = self._waiting, self._plain, {}, {}, 0
        for name, pairs in plain.items():
            bodies, finishes = zip(*pairs, strict=True)
            for finish, answer in zip(finishes, self._run_plain(name, bodies), strict=True):
                finish(answer)
        for predictor, jobs in waiting.items():
            self._run(predictor, [job[1] for job in jobs])
            for request, scores, finish in jobs:
                finish(predictor, request, scores)

    def _count(self) -> None:
        if not self._queued:
            self.loop.call_soon(self.flush)
        self._queued += 1

    def _run_plain(self, name: str | None, bodies: Sequence[bytes]) -> Sequence[bytes | None]:
        try:
            predictor = self._registry.current(name).predictor
            answers, winners, unseen = predictor.answer_plain(bodies, name is not None)
        except Exception as error:
            if not isinstance(error, OneHopError):  # Those are for the general path to report.
                failure()
            return [None] * len(bodies)
        if self._metrics and winners:
            self._metrics.answered(predictor, winners, unseen)
        return answers

    def _run(self, predictor: Predictor, batch: list[Scores]) -> None:
        try:
            predictor.run(batch)
        except Exception:
            error = failure()
            for scores in batch:
                scores.error = error
        if self._metrics:
            self._metrics.batch(predictor, batch)

    async def predict(self, exchange: Exchange, body: bytes) -> Answer:
        """Decode, score and encode, each where it belongs."""
        _, decode, encode = exchange
        self.check_room()
        request = decode(body) if len(body) <= SMALL_BODY else None
        if request is not None:
            await self._registry.reach(request)
            done: asyncio.Future[tuple[Predictor, Request, Scores]] = self.loop.create_future()
            if self.enqueue(request, lambda *result: None if done.cancelled() else done.set_result(result)):
                return encode(*await done)

        def work() -> tuple[Predictor, Scores, Answer]:
            checked = decode(body) if request is None else request
            model = self._registry.find(checked, load=True)
            assert model is not None
            scores = model.predictor.begin(checked)
            model.predictor.run([scores])
            return model.predictor, scores, encode(model.predictor, checked, scores)

        predictor, scores, result = await self.offload(work)
        if self._metrics:
            self._metrics.batch(predictor, [scores])
        return result

    async def offload(self, work: Callable[[], T]) -> T:
        if self._offloaded >= min(_LARGE_QUEUE, self._max_queue):
            raise UnavailableError("overloaded: too many large requests are waiting; try again")
        self._offloaded += 1
        try:
            return await self.loop.run_in_executor(self._thread, work)
        finally:
            self._offloaded -= 1

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
