"""An open-loop load test: requests go out on a schedule, and latency counts from when each was due."""

from .generator import Load
from .search import Search, find_highest_rate
from .target import Target
from .trial import Limits, Trial, run_trial
from .workload import read_bodies, sample_bodies

__all__ = [
    "Limits",
    "Load",
    "Search",
    "Target",
    "Trial",
    "find_highest_rate",
    "read_bodies",
    "run_trial",
    "sample_bodies",
]
