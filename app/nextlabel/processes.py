"""Child processes that never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

# Spawned, not forked: CUDA, thread pools and database connections do not survive a fork.
CONTEXT = multiprocessing.get_context("spawn")


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = CONTEXT.Process(target=_run_tied, args=(target, *arguments))
    process.start()
    return process


def _run_tied(target: Callable[..., None], *arguments: Any) -> None:
    tie_to_parent()
    target(*arguments)


def tie_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()  # returns even if the parent is killed outright
        os._exit(1)
