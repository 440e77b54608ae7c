"""The model repository: <models>/<name>/<version>/."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from .bundle import MANIFEST, Bundle
from .durable import locked, sync
from .errors import InputError, NotFoundError, brief

EXAMPLE = "example"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_VERSION = re.compile(r"[1-9][0-9]*")
_STAGING = ".staging-"


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"name: found {brief(name)}, expected up to 100 letters, digits, dots, dashes and underscores, "
            "starting with a letter or digit"
        )
    return name


def versions(model: Path) -> list[int]:
    """Ascending; empty where there is no such model."""
    if not model.is_dir():
        return []
    return sorted(int(path.name) for path in model.iterdir() if _VERSION.fullmatch(path.name))


def find_models(models: Path) -> dict[str, Path]:
    """Each model's folder by name. The example (from here or the package) only if there is no other."""
    folders = sorted(models.iterdir()) if models.is_dir() else []
    found = {path.name: path for path in folders if _NAME.fullmatch(path.name) and versions(path)}
    if not found:
        packaged = map(Path, import_module("onehop.example").__path__)
        return {path.name: path for path in packaged if versions(path)}
    return {name: path for name, path in found.items() if name != EXAMPLE} or found


def find_bundle(path: Path) -> Path:
    """`path` itself if it is a bundle, or the newest version if it is a model's folder."""
    if (path / MANIFEST).exists() or (path.is_dir() and _VERSION.fullmatch(path.name) and not versions(path)):
        return path
    if found := versions(path):
        return path / str(found[-1])
    raise NotFoundError(f"{path} holds no model: expected a folder such as models/shop or models/shop/1")


@contextmanager
def staging(models: Path, name: str) -> Iterator[Path]:
    """An empty folder beside the model's versions, removed on the way out unless it was published."""
    model = models / check_name(name)
    model.mkdir(parents=True, exist_ok=True)
    for abandoned in model.glob(f"{_STAGING}*"):
        with suppress(OSError), locked(abandoned, wait=False):
            if any(abandoned.iterdir()):  # An empty one may be new, and not locked yet.
                shutil.rmtree(abandoned)
    folder = model / f"{_STAGING}{uuid.uuid4().hex}"
    folder.mkdir()
    try:
        with locked(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            model.rmdir()


def publish(folder: Path) -> Path:
    """Check a staged bundle, and rename it to the model's next version."""
    Bundle(folder)
    for path in (*folder.iterdir(), folder):
        sync(path)
    model = folder.parent
    with locked(model):
        published = folder.rename(model / str(max(versions(model), default=0) + 1))
    sync(model)
    return published


def pick_name(names: list[str], name: str | None) -> str:
    if name is None and len(names) == 1:
        return names[0]
    if name is None and names:
        raise InputError(f"model: found nothing, expected one of {brief(names, 200)}")
    if name is None or name not in names:
        raise NotFoundError(f"model: found {brief(name)}, expected one of {brief(names, 200)}")
    return name


def find_model(models: Path, name: str | None) -> Path:
    if name and name == Path(name).name and versions(models / name):
        return models / name
    found = find_models(models)
    return found[pick_name(list(found), name)]
