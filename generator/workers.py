"""Shares a build's tasks among forked processes. Only a process of adjgen's own may use more than one."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from .errors import BuildError

Result = TypeVar("Result")

# A worker inherits them as it is forked, so they need not be pickled.
_tasks: Sequence[Callable[[], Any]] = ()


def results_in_order(tasks: Sequence[Callable[[], Result]], jobs: int) -> Iterator[Result]:
    workers = min(jobs, len(tasks))
    if workers < 2:
        yield from (task() for task in tasks)
        return
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (tasks,)) as pool:
            yield from pool.map(_run, range(len(tasks)))
    except BrokenProcessPool:
        raise BuildError("a worker of the build was killed; if memory ran out, set ADJGEN_JOBS=1") from None


def run_in_child(action: Callable[[], None]) -> None:
    def run() -> None:
        _end_with_parent()
        action()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()


def _end_with_parent() -> None:
    """Makes a child end quietly at Ctrl-C, and not outlive a parent that is killed."""

    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _adopt(tasks: Sequence[Callable[[], Any]]) -> None:
    global _tasks
    _tasks = tasks
    gc.freeze()  # a collection would visit, and so copy, every page of the parent's
    gc.set_threshold(100_000)
    _end_with_parent()


def _run(number: int) -> Any:
    return _tasks[number]()
