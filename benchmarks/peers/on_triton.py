"""Triton's own server, as nvidia-pytriton bundles it, with the Python backend: the only one that it has.

Run with a port as its argument, this writes a model repository into the working folder and becomes the
server. Each model there is the class below. The input is `features`, or `node`, a node's JSON.
"""

import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from model import BATCH, SOURCES, WAIT_MS, Model

_CONFIG = """
backend: "python"
default_model_filename: "entry.py"
max_batch_size: 1024
input [
  { name: "features", data_type: TYPE_FP32, dims: [-1], optional: true },
  { name: "node", data_type: TYPE_STRING, dims: [1], optional: true }
]
output [{ name: "probabilities", data_type: TYPE_FP32, dims: [-1] }]
instance_group [{ kind: KIND_CPU, count: 1 }]
"""


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        import triton_python_backend_utils

        self.backend, self.model = triton_python_backend_utils, Model(arguments["model_name"])

    def execute(self, requests: list[Any]) -> list[Any]:
        parts = [request.inputs()[0].as_numpy() for request in requests]
        x = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if x.dtype == object:
            x = self.model.matrix(list(map(orjson.loads, x[:, 0])))
        found, start, responses = self.model.probabilities(x), 0, []
        for part in parts:
            tensor = self.backend.Tensor("probabilities", found[start : (start := start + len(part))])
            responses.append(self.backend.InferenceResponse([tensor]))
        return responses


def main() -> None:
    config = _CONFIG
    if BATCH > 1:
        delay = f"max_queue_delay_microseconds: {int(WAIT_MS * 1000)}"
        config += f"dynamic_batching {{ {delay} {f'preferred_batch_size: [{BATCH}]' if WAIT_MS else ''} }}"
    packages = Path(sysconfig.get_path("purelib"))
    entry = f"import sys\nsys.path[:0] = {sys.path!r}\nfrom on_triton import TritonPythonModel\n"
    for name in SOURCES:
        Path("models", name, "1").mkdir(parents=True)
        Path("models", name, "config.pbtxt").write_text(config)
        Path("models", name, "1", "entry.py").write_text(entry)
    home, version = packages / "pytriton" / "tritonserver", sysconfig.get_python_version()
    stub = home / "python_backend_stubs" / version / "triton_python_backend_stub"
    if not (home / "backends" / "python" / stub.name).exists():
        shutil.copy(stub, home / "backends" / "python")
    server = [home / "bin" / "tritonserver", "--model-repository=models", "--disable-auto-complete-config"]
    server += [f"--backend-directory={home / 'backends'}", "--allow-grpc=false", "--allow-metrics=false"]
    server += ["--http-address=127.0.0.1", f"--http-port={sys.argv[1]}", "--http-thread-count=1"]
    embedded_python = {"PYTHONHOME": sys.base_prefix, "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR")}
    os.execve(server[0], [*server, "--exit-timeout-secs=3"], os.environ | embedded_python)


if __name__ == "__main__":
    main()
