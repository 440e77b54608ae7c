"""Every model that this worker serves, kept in step with the repository."""

import asyncio
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..core.device import choose_device, wheel_conflict
from ..core.errors import BundleError, NotFoundError, OneHopError, UnavailableError
from ..core.predictor import check_graph_version
from ..core.repository import EXAMPLE, find_models, pick_name
from .address import RedisAddress, locate
from .events import logger, note, warn
from .live import LiveModel
from .settings import Settings
from .slot import Slot
from .store import open_store
from .writer import Writer


class Registry:
    def __init__(self, settings: Settings) -> None:
        """Returns with every model warm and up to date, or raises if none can be served."""
        self._settings = settings
        self.device = choose_device(settings.device)
        if conflict := wheel_conflict():
            warn(conflict)
        note("device", device=self.device.name, reason=self.device.reason)
        place = locate(settings.state)
        self._shared = isinstance(place, RedisAddress)
        if isinstance(place, RedisAddress):
            note("sharing the state", server=str(place), prefix=place.prefix)
            if place.unchecked:
                warn("the log server's settings are not checked, so it may lose acknowledged writes")
        self.slots: dict[str, Slot] = {}
        self.writers: dict[str, Writer] = {}
        """These outlive a model's removal from the repository, as its log does."""
        self._lock = threading.Lock()
        self._spare_thread = ThreadPoolExecutor(1, "onehop-spare")
        self._spare_work: Future[None] | None = None
        try:
            self.refresh()
            if not self.slots:
                raise NotFoundError(f"{settings.models} holds no model. Make one with `onehop train`.")
            if not any(slot.active for slot in self.slots.values()):
                next(iter(self.slots.values())).serving()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        """Slow when a version must be loaded: call it from a thread.

        One model's fault is raised last, so that the others still swap versions and compact their logs.
        """
        with self._lock:
            slots, faults = {}, []
            for name, model in find_models(self._settings.models).items():
                if name == EXAMPLE and self.writers.keys() - {EXAMPLE}:
                    continue  # It must not answer, or take writes, for a model that has gone missing.
                try:
                    slots[name] = self._refreshed(model)
                except (OneHopError, OSError) as error:
                    faults.append(error)
                    if name in self.slots:
                        slots[name] = self.slots[name]
            for name in self.slots.keys() - slots.keys():
                note("no longer served", model=name)
            self.slots = slots
            for writer in self.writers.values():
                writer.tend()
            if faults:
                raise faults[0]

    def _refreshed(self, model: Path) -> Slot:
        name = model.name
        slot = self.slots.get(name)
        if slot is None or slot.model != model:
            if name not in self.writers:
                log = open_store(self._settings.state, name).open_log()
                self.writers[name] = Writer(log, model, self._settings)
            self.writers[name].model = model
            slot = Slot(model, self._settings, self.writers[name].log)
        slot.refresh()
        return slot

    def catch_up(self) -> None:
        """Keep idle models near the head of the log, so that compaction does not leave them behind.

        Versions that do not serve follow in a thread, or each would stall all reads for its whole backlog.
        """
        slots = self.slots.values()
        _catch_up(model for slot in slots if (model := slot.active))
        spare = [model for slot in slots for model in slot.loaded.values() if model is not slot.active]
        if spare and (self._spare_work is None or self._spare_work.done()):
            self._spare_work = self._spare_thread.submit(_catch_up, spare)

    def slot(self, name: str | None) -> Slot:
        slots = self.slots
        if name is None and len(slots) == 1:
            (slot,) = slots.values()
            return slot
        if not slots:
            raise UnavailableError("the model repository is empty")
        return slots[pick_name(list(slots), name)]

    def find(self, request: Mapping[str, Any], load: bool = False) -> LiveModel | None:
        """The model that a request addresses, up to date. None if that takes a wait and `load` is off."""
        slot, version = self.slot(request.get("model")), request.get("version")
        model = slot.serving() if version is None else slot.loaded.get(version)
        if version is not None and (model is None or model.lost):
            if not load:
                return None
            try:
                model = slot.load(version)
            except BundleError as error:
                raise UnavailableError(f"version: {error}") from error
        assert model is not None
        if version is not None:
            model.last_named = time.monotonic()
        model.catch_up()
        if (request.get("min_graph_version") or 0) > model.graph_version:
            if self._shared and slot.log:
                if not load:
                    return None
                slot.log.sync()
                model.catch_up()
            check_graph_version(request, model.graph_version)
        return model

    async def reach(self, request: Mapping[str, Any]) -> None:
        """Wait, without holding a thread, for the write that `min_graph_version` names to get here."""
        if self._shared and (wanted := request.get("min_graph_version")):
            writer = self.writers[self.slot(request.get("model")).name]
            if wanted > writer.log.head():
                await writer.sync()
                check_graph_version(request, writer.log.head())

    async def sync(self) -> bool:
        """Wait for every write that other replicas have acknowledged. False if there can be none."""
        if self._shared:
            await asyncio.gather(*(self.writers[name].sync() for name in self.slots))
        return self._shared

    def current(self, name: str | None) -> LiveModel:
        model = self.slot(name).serving()
        model.catch_up()
        return model

    def check_ready(self) -> None:
        models = [slot.active for slot in self.slots.values() if slot.active]
        if not models:
            raise UnavailableError("no model can be served")
        for model in models:
            if model.lost or model.predictor.fault:
                raise UnavailableError("a model is being reloaded")

    def close(self) -> None:
        self._spare_thread.shutdown()
        with self._lock:
            for writer in self.writers.values():
                writer.close()


def _catch_up(models: Iterable[LiveModel]) -> None:
    for model in models:
        try:
            model.catch_up()
        except UnavailableError:
            pass  # It is marked as lost, and will be loaded afresh.
        except Exception:
            logger.exception("the update log could not be applied")
