import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tiny graphs gain nothing from threads, which spin and stall each other on a busy machine.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ONEHOP_DATA"):
        pytest.skip("set ONEHOP_DATA to a folder of real graphs")
    return Path(os.environ["ONEHOP_DATA"])
