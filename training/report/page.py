"""report.json, and report.html: one file, with its plots inline, that loads nothing."""

from pathlib import Path
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .build import GROUPS
from .contenders import TITLES
from .figures import METRICS

PAGE = "report.html"


def write_report(folder: Path, report: Any, template: str = "page.html", **names: Any) -> None:
    """`report` is a dataclass, and `names` are for its template."""
    (folder / "report.json").write_bytes(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = percent
    templates.globals.update(TITLES=TITLES, GROUPS=GROUPS, METRICS=METRICS)
    (folder / PAGE).write_text(
        templates.get_template(template).render(report=report, **names), encoding="utf-8"
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"
