"""One model name: its log, the version that serves, and the versions that do not."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from ..core.bundle import Bundle, identity, read_manifest
from ..core.contract import Limits
from ..core.cpus import usable_cpus
from ..core.errors import BundleError, DeviceError, NotFoundError, OneHopError, UnavailableError, brief
from ..core.manifest import Manifest
from ..core.predictor import Predictor
from ..core.repository import versions
from .events import note, warn
from .live import LiveModel
from .log import LogDownError, UpdateLog
from .selection import Selection, reason_to_wait
from .settings import Settings
from .store import open_store

_SPARE_VERSIONS = 2
"""Versions kept loaded beside the serving one, for requests that name a `version`."""
_SPARE_SECONDS = 60


class Slot:
    """`refresh` and `load` belong in a thread, and publish their work by replacing `active` and `loaded`."""

    def __init__(self, model: Path, settings: Settings, log: UpdateLog | None) -> None:
        self.name, self.model, self.log = model.name, model, log
        self.store = open_store(settings.state, model.name)
        self.active: LiveModel | None = None
        self.loaded: dict[int, LiveModel] = {}
        self.selection = Selection()
        self.held: dict[int, str] = {}
        """Why each version that might have served does not."""
        self._settings = settings
        self._opened: dict[int, tuple[object, Bundle | str]] = {}
        self._lock = threading.RLock()

    def refresh(self, record: bool = True) -> None:
        """Switch to the version that should serve now, once it is checked, warm and up to date."""
        try:
            with self._lock:
                self._refresh(record)
        except LogDownError:
            if self.active is None:
                raise

    def load(self, version: int) -> LiveModel:
        with self._lock:
            bundle, model = self._open(version), self.loaded.get(version)
            if model and model.predictor.bundle is bundle and not (model.lost or model.predictor.fault):
                return model
            try:
                # At start-up large files are hashed in the background; a swap can afford to wait.
                if self.active or model:
                    bundle.verify_large()
                model = LiveModel(self._predictor(bundle), self.log)
                model.catch_up()  # The replay may have taken so long that the log was trimmed past it.
            except (BundleError, DeviceError) as error:
                self._opened[version] = self._opened[version][0], str(error)
                raise BundleError(str(error)) from error
            spare = [
                item for item in self.loaded.items() if item[0] != version and item[1] is not self.active
            ]
            serving = [item for item in self.loaded.items() if item[1] is self.active]
            self.loaded = dict([*spare[len(spare) - _SPARE_VERSIONS + 1 :], *serving, (version, model)])
            return model

    def serving(self) -> LiveModel:
        if self.active is None:
            reasons = "; ".join(f"version {version} is {reason}" for version, reason in self.held.items())
            raise UnavailableError(f"no version of {self.name} can be served: {reasons}")
        return self.active

    def _refresh(self, record: bool) -> None:
        selection, available = self._read_selection(), versions(self.model)
        if self.active is None:
            for version in available:
                with suppress(BundleError, OSError):
                    self._pass_stamp(read_manifest(self.model / str(version)))
        held: dict[int, str] = {}
        chosen = self._choose(selection, available, held)
        if record and chosen and (new := self._to_record(selection, chosen.predictor.version, available)):
            # A full disk or log server must not stop reads; the next refresh tries again.
            with suppress(OSError, LogDownError):
                if not selection.replace_with(new, self.store) and self.active:
                    return
                selection = new
        for other, reason in held.items():
            if self.held.get(other) != reason:
                warn("version not served", model=self.name, version=other, reason=reason)
        switched = chosen is not self.active
        self.active, self.selection, self.held = chosen, selection, held
        if chosen and switched:
            self._announce(chosen)
        self._drop_idle()

    def _read_selection(self) -> Selection:
        if self.log:
            self.log.sync()
        selection = Selection.read(self.store)
        if self.log and selection != self.selection:
            self.log.sync()  # Raises if the choice changed because the log server lost its data.
        return selection

    def _to_record(self, selection: Selection, version: int, available: list[int]) -> Selection | None:
        # A replica may see the repository later than the others do, and must not undo their choices.
        shared = self.store.shared
        if (
            selection.pinned
            or version == selection.version
            or (shared and version < (selection.version or 0))
        ):
            return None
        passed_over = {
            other: key
            for other, key in selection.passed_over.items()
            if other in available or (shared and other > version)
        }
        return selection.followed_by(version, passed_over)

    def _choose(self, selection: Selection, available: list[int], held: dict[int, str]) -> LiveModel | None:
        def attempt(version: int, rival: LiveModel | None = None) -> LiveModel | None:
            try:
                if rival and (
                    reason := reason_to_wait(rival.predictor.manifest, self._open(version).manifest)
                ):
                    held[version] = f"waiting for `onehop promote {self.name} {version}`: {reason}"
                    return None
                return self.load(version)
            except LogDownError:
                raise
            except OneHopError as error:
                held[version] = f"refused: {error}"
                return None

        wanted = selection.version or 0
        incumbent = attempt(wanted) if wanted else None
        if incumbent is None and self.active and not (self.active.predictor.fault or self.active.lost):
            incumbent = self.active
        if selection.pinned:
            held.update(
                {other: f"waiting: version {wanted} is pinned" for other in available if other > wanted}
            )
            return incumbent
        if incumbent is None or incumbent.predictor.version not in available:
            # Nothing to compare with. Going back is safer than a newer version that may have been held.
            order = sorted(available, key=lambda other: (other > wanted, -other))
            return next(filter(None, map(attempt, order)), incumbent)
        for other in reversed(available):
            if other <= incumbent.predictor.version:
                break
            if other in selection.passed_over and selection.passed_over[other] == identity(
                self.model / str(other)
            ):
                held[other] = f"waiting for `onehop promote {self.name} {other}`: an older one was chosen"
            elif newer := attempt(other, incumbent):
                return newer
        return incumbent

    def _drop_idle(self) -> None:
        recently = time.monotonic() - _SPARE_SECONDS
        self.loaded = {
            version: model
            for version, model in self.loaded.items()
            if model is self.active or model.last_named > recently
        }

    def _open(self, version: int) -> Bundle:
        """Opened, or refused, once for as long as its files stay as they are."""
        if version not in (available := versions(self.model)):
            raise NotFoundError(f"version: found {brief(version)}, expected one of {available}")
        path = self.model / str(version)
        try:
            stats = {file.name: file.stat() for file in path.iterdir()}
            state = {name: (stat.st_size, stat.st_ctime_ns) for name, stat in stats.items()}
            if self._opened.get(version, (None,))[0] != state:
                self._opened = {other: item for other, item in self._opened.items() if other in available}
                try:
                    self._opened[version] = state, Bundle(path)
                except BundleError as error:
                    self._opened[version] = state, str(error)
        except OSError as error:
            raise BundleError(f"cannot read {path}: {error}") from error
        bundle = self._opened[version][1]
        if isinstance(bundle, str):
            raise BundleError(bundle)
        self._pass_stamp(bundle.manifest)
        return bundle

    def _pass_stamp(self, manifest: Manifest) -> None:
        """A log restored from an older backup must not give new writes numbers that a bundle would skip."""
        stamp, log = manifest.includes, self.log
        if stamp and log and stamp.log == log.id and stamp.graph_version > log.head():
            log.append([b"{}"], stamp.graph_version)

    def _predictor(self, bundle: Bundle) -> Predictor:
        settings = self._settings
        return Predictor(
            bundle,
            settings.device,
            threads=max(1, usable_cpus() // settings.workers),
            limits=Limits(settings.max_batch, settings.max_neighbors),
        )

    def _announce(self, model: LiveModel) -> None:
        predictor = model.predictor
        note("serving", model=self.name, version=predictor.version, graph_version=model.graph_version)
        if not predictor.whole_graphs and (unfit := len(predictor.updater.unfit)):
            warn(
                f"live writes do not fit this version; they are kept, and GET /models/{self.name} lists them",
                model=self.name,
                version=predictor.version,
                nodes=unfit,
            )
