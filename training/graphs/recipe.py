"""From a method's name and options to what is trained."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from ...core.errors import InputError, brief
from ..distill import look_up
from .layers import BACKBONES
from .methods import METHODS, GraphMethod
from .methods.auto import Auto, Taught
from .methods.student import Student

_AUTO_SECONDS = 1200
_AT_LEAST_ONE = ("epochs", "patience", "batch", "width", "layers", "code", "members")
_SHARES = ("dropout", "averaging", "blend", "threshold", "distillation", "pooled")


def make_recipe(
    method: str, teacher: str | None, settings: Mapping[str, Any], seconds: float | None
) -> Auto | Taught:
    """Each of `settings` goes to every network that has such a field."""
    chosen = look_up("method for whole graphs", method, {"auto": Student(), **METHODS})
    teachers = {name: each for name, each in METHODS.items() if name != Student.name}
    taught = look_up("teacher for whole graphs", teacher, teachers) if teacher else None
    if taught and not isinstance(chosen, Student):
        raise InputError(f"teacher: {method} learns without one; expected the method student or auto")
    if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise InputError(f"time budget: found {brief(seconds)}, expected a positive number of seconds")
    if method == "auto":
        taught, seconds = taught or Auto().teacher, seconds or _AUTO_SECONDS
    known = {
        item.name: getattr(each, item.name) for each in (chosen, taught) if each for item in fields(each)
    }
    for key, value in settings.items():
        _check(key, value, look_up(f"a setting of {method}", key, known))

    def changed(network: Any, share: float) -> Any:
        own = {key: value for key, value in settings.items() if hasattr(network, key)}
        return _checked(replace(network, **{"seconds": (seconds or 0) * share} | own))

    if method == "auto":
        return Auto(changed(chosen, 1 / 6), changed(taught, 1 / 2))
    return Taught(changed(chosen, 1 / 2), changed(taught, 1 / 2)) if taught else Taught(changed(chosen, 1))


def _check(key: str, value: Any, default: Any) -> None:
    if key == "backbone":
        look_up(key, value, BACKBONES)
        return
    kinds = (int, float) if isinstance(default, float) else (type(default),)
    least, most = int(key in _AT_LEAST_ONE), 1 if key in _SHARES else 10**6
    if type(value) not in kinds or not least <= value <= most:
        number = f"a {'whole ' * (float not in kinds)}number from {least} to {most:,}"
        raise InputError(f"{key}: found {brief(value)}, expected {'a boolean' if bool in kinds else number}")


def _checked(method: GraphMethod) -> GraphMethod:
    if getattr(method, "backbone", None) in ("gat", "egc") and (method.width % 4 or vars(method)["code"] % 2):
        raise InputError("width: four heads need a width that is a multiple of 4, and an even code")
    return method
