"""Every model that this worker serves, kept in step with the repository."""

import asyncio
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..core.device import choose_device, wheel_conflict
from ..core.errors import BundleError, NotFoundError, UnavailableError
from ..core.predictor import check_graph_version
from ..core.repository import EXAMPLE, find_models, pick_name
from .address import RedisAddress, locate
from .events import note, warn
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
        """Slow when a version must be loaded: call it from a thread."""
        with self._lock:
            slots = {}
            for name, model in find_models(self._settings.models).items():
                if name == EXAMPLE and self.writers.keys() - {EXAMPLE}:
                    continue  # It must not answer, or take writes, for a model that has gone missing.
                slot = self.slots.get(name)
                if slot is None or slot.model != model:
                    if name not in self.writers:
                        log = open_store(self._settings.state, name).open_log()
                        self.writers[name] = Writer(log, model, self._settings)
                    self.writers[name].model = model
                    slot = Slot(model, self._settings, self.writers[name].log)
                slot.refresh()
                slots[name] = slot
            for name in self.slots.keys() - slots.keys():
                note("no longer served", model=name)
            self.slots = slots
            for writer in self.writers.values():
                writer.tend()

    def catch_up(self) -> None:
        """Keep idle models near the head of the log, so that compaction does not leave them behind."""
        for slot in self.slots.values():
            for model in slot.loaded.values():
                with suppress(UnavailableError):
                    model.catch_up()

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
        with self._lock:
            for writer in self.writers.values():
                writer.close()
