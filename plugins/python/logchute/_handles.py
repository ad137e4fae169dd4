"""The open readers or writers of a plugin."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import grpc

T = TypeVar("T")
R = TypeVar("R")


class Handle(Generic[T]):
    """A reader or a writer, and the one thread that it lives on.

    Objects such as sqlite3's connections insist on one thread. It also makes a close wait for a call that the host
    has cancelled, which runs on here.
    """

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.thread = ThreadPoolExecutor(max_workers=1)
        self.value: T | None = None

    def wait(self, context: grpc.ServicerContext, future: Future[R]) -> R:
        def on_end() -> None:
            if not future.done():
                self.cancelled.set()

        if not context.add_callback(on_end):
            on_end()
        return future.result()

    def opened(self) -> T:
        if self.value is None:
            raise LookupError("it did not open")
        return self.value


class Handles(Generic[T]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[int, Handle[T]] = {}
        # Those that were closed before their opening arrived.
        self._overtaken: set[int] = set()

    def open(self, number: int, context: grpc.ServicerContext, make: Callable[[threading.Event], T]) -> None:
        handle: Handle[T] = Handle()

        def work() -> None:
            handle.value = make(handle.cancelled)

        with self._lock:
            if number in self._overtaken:
                self._overtaken.remove(number)
                return
            self._by_id[number] = handle
            opening = handle.thread.submit(work)
        handle.wait(context, opening)

    def __getitem__(self, number: int) -> Handle[T]:
        return self._by_id[number]

    def use(self, number: int, context: grpc.ServicerContext, work: Callable[[T], R]) -> R:
        handle = self[number]
        return handle.wait(context, handle.thread.submit(lambda: work(handle.opened())))

    def close(self, number: int, close: Callable[[T], None]) -> None:
        with self._lock:
            handle = self._by_id.pop(number, None)
            if handle is None:
                self._overtaken.add(number)
                return

        def work() -> None:
            if handle.value is not None:
                close(handle.value)

        handle.cancelled.set()
        closed = handle.thread.submit(work)
        handle.thread.shutdown()
        closed.result()
