"""How precise `onehop loadtest` is, and how fast it can go, against a server that does no work.

python benchmarks/generator.py
"""

import asyncio
import json
import os
import sys
from typing import cast

import httptools
import uvloop
from harness import CLIENT_CORE, markdown, serve

from onehop.service.loadtest import Limits, Load, Target, run_trial

RATES = (1_000, 15_000, 50_000, 200_000)
BODY = json.dumps({"id": "1", "features": [0.0] * 1433}, separators=(",", ":")).encode()  # as wide as Cora


class Constant(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.parser = httptools.HttpRequestParser(self)  # pyright: ignore[reportArgumentType]

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_message_complete(self) -> None:
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 300\r\n\r\n" + b" " * 300)


async def answer_forever(port: int) -> None:
    await asyncio.get_running_loop().create_server(Constant, "127.0.0.1", port, backlog=1024)
    await asyncio.Event().wait()


def main() -> None:
    rows = []
    with serve([sys.executable, __file__, "{port}"]) as server:
        os.sched_setaffinity(0, [CLIENT_CORE])
        for rate in RATES:
            trial = run_trial(Target(server.url), [BODY], Load(rate, duration_s=3), Limits())
            late = trial.generator_late_ms
            counts = (
                rate,
                trial.throughput,
                trial.latency_ms["p50"] * 1e3,
                late["p50"] * 1e3,
                late["p99"] * 1e3,
            )
            verdict = "yes" if trial.generator_bottleneck else "no"
            rows.append([*(f"{count:,.0f}" for count in counts), f"{trial.generator_busy:.0%}", verdict])
    header = [
        "Rate",
        "Answers/s",
        "p50 latency, µs",
        "Late at p50, µs",
        "Late at p99, µs",
        "Busy",
        "Bottleneck",
    ]
    print(markdown(header, rows))


if __name__ == "__main__":
    if sys.argv[1:]:
        uvloop.run(answer_forever(int(sys.argv[1])))
    else:
        main()
