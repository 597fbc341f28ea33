"""The hook's work in a standby, which has imported its libraries before it becomes a process."""

from __future__ import annotations

import sys

from .launchers import spare_data_loaders
from .rendezvous import STATIC_RENDEZVOUS, hasten_jax, hasten_ranks, hasten_torchrun
from .watch import FRAMEWORKS, Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import Json
    from .preload import Preload
    from .replay import Replay


class StandbyWatch(Watch):
    _replay: Replay | None = None

    def prepare(self) -> None:
        """Imports what the hook would import later."""
        for name in ("journal", "warm", "responder", "step_counter", "profiler"):
            __import__(f"{__package__}.{name}")

    def take_over(self, start: Json, preload: Preload, replay: Replay) -> None:
        """Does what install() and the imports would have done."""
        self._replay = replay
        self._introduce()
        for name in (name for each in preload.loaded for name in each.modules):
            if name == "torch.distributed.launcher.api":
                spare_data_loaders()
            elif name in FRAMEWORKS and not self.framework:
                self.framework = name
                self._use_framework()
        self._awaited["torch.distributed.rendezvous", "_create_c10d_store"] = hasten_ranks
        self._awaited[STATIC_RENDEZVOUS, "StaticTCPRendezvous"] = hasten_torchrun
        self._awaited["jax._src.distributed", "State"] = hasten_jax
        self._watch_imported()
        sys.meta_path.insert(0, self)
        if journal := self._keep_journal(start):
            journal.paths_of_libraries.update(preload.paths)
            journal.add_preloaded([each.entry for each in preload.loaded])

    def _end_start_up(self) -> None:
        super()._end_start_up()
        if self._replay:
            self._replay.end()
