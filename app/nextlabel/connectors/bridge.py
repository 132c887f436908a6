"""Sending open rounds to a tool and bringing its finished answers back. It keeps no state that it could lose."""

import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from nextlabel.client import ApiError, Project
from nextlabel.errors import printable
from nextlabel.schemas.rounds import RoundRead, RoundStatus
from nextlabel.schemas.tasks import TaskRead, TaskStatus

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    task_id: int
    author: str
    answer: dict[str, Any] | str  # or why it cannot be taken


class Tool(Protocol):
    def finished(self, *, everything: bool) -> Iterator[Finished]:
        """What has changed since the last call or, with `everything`, all that is there."""

    def sent(self, round_: RoundRead) -> set[int]:
        """The ids of the tasks that the tool has, as of `finished`."""

    def send(self, round_: RoundRead, tasks: Sequence[TaskRead]) -> None: ...

    def retire(self, round_: RoundRead) -> None:
        """The round has ended, so nobody should be given what is left of it."""


@dataclass
class Tally:
    sent: int = 0
    received: int = 0
    refused: int = 0


class Bridge:
    def __init__(self, project: Project, tool: Tool) -> None:
        self._project, self._tool = project, tool
        self._handled: dict[tuple[int, str], object] = {}
        self._handed_over: set[int] = set()
        self._is_behind = True

    def sync(self) -> Tally:
        """If it fails part of the way, the next one reads everything again."""
        tally, everything, self._is_behind = Tally(), self._is_behind, True
        for each in self._tool.finished(everything=everything):
            if self._handled.get((each.task_id, each.author)) != each.answer:
                self._relay(each, tally)
                self._handled[each.task_id, each.author] = each.answer
        for round_ in self._project.rounds():
            is_due = round_.id not in self._handed_over or everything or round_.tasks[TaskStatus.PENDING] > 0
            if round_.status != RoundStatus.OPEN:
                self._tool.retire(round_)
            elif is_due:
                there = self._tool.sent(round_)
                if tasks := [task for task in self._project.client.hand_over(round_.id) if task.id not in there]:
                    self._tool.send(round_, tasks)
                tally.sent += len(tasks)
                self._handed_over.add(round_.id)
        self._is_behind = False
        return tally

    def _relay(self, finished: Finished, tally: Tally) -> None:
        problem = finished.answer if isinstance(finished.answer, str) else None
        if isinstance(finished.answer, dict):
            body = finished.answer | {"author": finished.author, "project_id": self._project.id}
            try:
                self._project.client.request("POST", f"/tasks/{finished.task_id}/relay", json=body)
            except ApiError as error:
                if error.status not in (404, 409, 422):
                    raise
                problem = str(error)
        if problem:
            logger.warning(
                printable(f"The answer of {finished.author} to task {finished.task_id} was not taken: {problem}")
            )
        tally.received, tally.refused = tally.received + (not problem), tally.refused + bool(problem)

    def run(self, seconds: float, wake: threading.Event) -> None:
        """For ever. A webhook only sets `wake`, so one that is missed or forged changes nothing but the timing."""
        while True:
            wake.wait(seconds)
            wake.clear()
            try:
                if (tally := self.sync()) != Tally():
                    logger.info("Sent %d tasks, and received %d answers.", tally.sent, tally.received)
            except Exception as error:  # either side may be down for a while, and each has its own errors
                logger.warning("Syncing failed, and will be tried again: %s", printable(str(error)))
