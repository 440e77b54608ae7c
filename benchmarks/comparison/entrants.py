"""Who is measured, with which settings, and on what."""

import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
from harness import onehop_serve

from . import expected, wire
from .environments import PEERS, python_of
from .wire import Call
from .workloads import Workload

Role = Literal["onehop", "variant", "peer", "floor"]

_JSON = ("cora-dense", "cora-sparse", "cora-id", "dense", "columns", "batch-json")
_ALL = (*_JSON, "batch-binary")
_KEYS = {"ONEHOP_READ_KEY": "r" * 32, "ONEHOP_WRITE_KEY": "w" * 32}
_NO_TRACKING = {"BENTOML_DO_NOT_TRACK": "True", "DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true"}


@dataclass(frozen=True)
class Setup:
    """One server to start, and its ways to take each workload."""

    note: str
    command: list[str]
    env: Mapping[str, str]
    calls: dict[Workload, list[Call]]


@dataclass(frozen=True)
class Entrant:
    name: str
    role: Role
    takes: Collection[str] | None
    """Workloads' keys, or None for all."""
    setups: Callable[[Sequence[Workload], Path], list[Setup]]
    """Given the workloads and the interpreter. Start-up and memory are measured on the first."""
    must_answer: Callable[[Workload], np.ndarray] | None = expected.alone
    environment: str | None = None
    """Its file in peers/pins/, or None for OneHop's own environment."""
    packages: Sequence[str] = ()
    """Those whose versions are reported."""

    def share_of(self, workloads: Sequence[Workload]) -> list[Workload]:
        return [each for each in workloads if self.takes is None or each.key in self.takes]

    def python(self, cache: Path) -> Path:
        return python_of(self.environment, cache) if self.environment else Path(sys.executable)


def _onehop(workloads: Sequence[Workload], _: Path, env: Mapping[str, str] | None = None) -> list[Setup]:
    """A server for each model, with nothing tuned."""
    env = env or {}
    headers = {"Authorization": f"Bearer {env['ONEHOP_READ_KEY']}"} if "ONEHOP_READ_KEY" in env else {}
    return [
        Setup(
            "",
            onehop_serve(subject.repository),
            env,
            {each: [wire.as_onehop(each, headers)] for each in workloads if each.subject == subject},
        )
        for subject in dict.fromkeys(each.subject for each in workloads)
    ]


def _peer(
    command: Sequence[str],
    calls: Callable[[Workload], list[Call]],
    settings: Mapping[str, Mapping[str, str]] | None = None,
) -> Callable[[Sequence[Workload], Path], list[Setup]]:
    """A server for each of `settings`, which holds all the models. `command` follows the interpreter."""

    def setups(workloads: Sequence[Workload], python: Path) -> list[Setup]:
        sources = {each.subject.name: {"bundle": str(each.subject.bundle)} for each in workloads}
        for each in workloads:
            if each.form == "id" or each.key == "computers":
                sources[each.subject.name]["stored"] = str(each.subject.stored)
            if each.key in ("computers", "mutag"):
                sources[each.subject.name]["in_pyg"] = str(each.subject.in_pyg)
        shared = _NO_TRACKING | {"PEER_MODELS": json.dumps(sources)}
        ways = {each: calls(each) for each in workloads}
        return [
            Setup(note, [str(python), *command], shared | dict(env), ways)
            for note, env in (settings or {"": {}}).items()
        ]

    return setups


def _batching(*choices: tuple[int, float]) -> dict[str, dict[str, str]]:
    """No dynamic batching, and then each (size, timer in ms)."""
    return {"no batching": {}} | {
        f"batches of {size} or {wait:g} ms" if wait else "batches with no timer": {
            "PEER_BATCH": str(size),
            "PEER_WAIT_MS": str(wait),
        }
        for size, wait in choices
    }


def _uvicorn(module: str) -> list[str]:
    command = ["-m", "uvicorn", f"{module}:app", "--app-dir", str(PEERS), "--host", "127.0.0.1"]
    command += ["--port", "{port}", "--loop", "uvloop", "--http", "httptools", "--lifespan", "off"]
    return [*command, "--no-access-log", "--no-proxy-headers", "--no-server-header", "--no-date-header"]


def _script(name: str, *arguments: str) -> list[str]:
    return [str(PEERS / f"on_{name}.py"), *arguments]


_json, _json_tensors = cache(wire.as_json), cache(wire.as_json_tensors)


def _triton_calls(workload: Workload) -> list[Call]:
    """Its client sends binary tensors by default, so it may use them for single nodes too."""
    if workload.form == "binary":
        return [wire.as_binary_tensors(workload)]
    binary = [wire.as_binary_tensors(workload, note="binary tensors")] if workload.form == "dense" else []
    return [_json_tensors(workload), *binary]


_FAST_QUEUE = {"PEER_FAST_QUEUE": "1"}
_BENTOML = ["-m", "bentoml", "serve", "on_bentoml:Peer", "--working-dir", str(PEERS)]
_MOSEC = ["--address", "127.0.0.1", "--port", "{port}", "--log-level", "error", "--timeout", "30000"]
_PYG = ("torch", "torch-geometric", "fastapi")

ENTRANTS: dict[str, Entrant] = {
    "onehop": Entrant("OneHop", "onehop", None, _onehop, expected.of_bundle, packages=["onehop"]),
    "keys": Entrant(
        "OneHop, keys on",
        "variant",
        ["cora-dense"],
        partial(_onehop, env=_KEYS),
        expected.of_bundle,
    ),
    "no-metrics": Entrant(
        "OneHop, metrics off",
        "variant",
        ["cora-dense"],
        partial(_onehop, env={"ONEHOP_METRICS": "0"}),
        expected.of_bundle,
    ),
    "floor": Entrant(
        "uvicorn, a constant",
        "floor",
        ["cora-dense", "cora-id"],
        _peer(_uvicorn("floor"), lambda each: [wire.as_onehop(each)]),
        None,
        "fastapi",
        ["uvicorn"],
    ),
    "orjson": Entrant(
        "FastAPI, orjson",
        "peer",
        _ALL,
        _peer(
            _uvicorn("on_orjson"),
            lambda each: [wire.as_binary_tensors(each) if each.form == "binary" else _json(each)],
        ),
        environment="fastapi",
        packages=["fastapi", "orjson"],
    ),
    "pydantic": Entrant(
        "FastAPI, pydantic",
        "peer",
        _JSON,
        _peer(_uvicorn("on_pydantic"), lambda each: [wire.as_json(each, f"/{each.form}")]),
        environment="fastapi",
        packages=["fastapi", "pydantic"],
    ),
    "mosec": Entrant(
        "mosec",
        "peer",
        _ALL,
        _peer(
            _script("mosec", *_MOSEC),
            lambda each: [wire.as_bare_tensor(each) if each.form == "binary" else _json(each)],
            _batching((16, 1), (32, 1)),
        ),
        environment="mosec",
        packages=["mosec"],
    ),
    "triton": Entrant(
        "Triton, Python backend",
        "peer",
        _ALL,
        _peer(_script("triton", "{port}"), _triton_calls, _batching((32, 0), (32, 1))),
        environment="triton",
        packages=["nvidia-pytriton"],
    ),
    "mlserver": Entrant(
        "MLServer",
        "peer",
        _JSON,
        _peer(_script("mlserver", "{port}"), lambda each: [_json_tensors(each)], _batching((32, 1))),
        environment="mlserver",
        packages=["mlserver"],
    ),
    "bentoml": Entrant(
        "BentoML",
        "peer",
        _JSON,
        _peer(
            [*_BENTOML, "--host", "127.0.0.1", "--port", "{port}"],
            lambda each: [
                wire.as_bentoml(each, "/predict", "no batching"),
                wire.as_bentoml(each, "/batched", "adaptive batching"),
            ],
        ),
        environment="bentoml",
        packages=["bentoml"],
    ),
    "litserve": Entrant(
        "LitServe",
        "peer",
        _JSON,
        _peer(
            _script("litserve", "{port}"),
            lambda each: [_json(each)],
            {note: env | _FAST_QUEUE for note, env in _batching((32, 2)).items()},
        ),
        environment="litserve",
        packages=["litserve"],
    ),
    "teacher": Entrant(
        "PyG teacher",
        "peer",
        ["computers"],
        _peer(_uvicorn("on_pyg_teacher"), lambda each: [_json(each)]),
        expected.of_teacher,
        packages=_PYG,
    ),
    "gin": Entrant(
        "PyG, the same model",
        "peer",
        ["mutag"],
        _peer(_uvicorn("on_pyg_gin"), lambda each: [_json(each)]),
        expected.of_bundle,
        packages=_PYG,
    ),
}
