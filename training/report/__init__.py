"""How good a bundle is, against what else could have been served: report.html and report.json."""

from .build import GROUPS, Report, build_report
from .contenders import TITLES, Answers, compare
from .figures import METRICS
from .page import PAGE, percent, write_report
from .summary import summarize

__all__ = [
    "GROUPS",
    "METRICS",
    "PAGE",
    "TITLES",
    "Answers",
    "Report",
    "build_report",
    "compare",
    "percent",
    "summarize",
    "write_report",
]
