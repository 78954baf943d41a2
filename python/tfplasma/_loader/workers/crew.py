"""The trainer's handle on one supervisor and its workers."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import threading
import warnings
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any

from tfplasma._errors import StreamWarning
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers import forking, hangs, messages, supervisor, worker
from tfplasma._loader.workers.messages import Channel, Failed, Job, Unfit, Way
from tfplasma._loader.workers.writer import Assignment

_LOOK_SECONDS = 0.05
_LINGER_SECONDS = 0.1  # To end a large process takes a core, which the next pass's start needs.
_STOP_SECONDS = 5


class Crew:
    """Starts a supervisor.

    Args:
        job: What it is to do.
        launch: Starts the supervisor's process, given its channel and the two ends of its lifeline.
            It returns the id of that process if it is a child of this one.
    """

    def __init__(self, job: Job, launch: Callable[[Channel, tuple[int, int]], int | None]) -> None:
        self.job, self._pid = job, 0
        self._last_word: Unfit | Failed | None = None
        self._channel, its_channel = Channel.pair()
        self._lifeline, its_lifeline = socket.socketpair()
        self._ending: threading.Thread | None = None
        self._is_hurried = threading.Event()
        with contextlib.closing(its_channel), its_lifeline:
            self._child = launch(its_channel, (its_lifeline.fileno(), self._lifeline.fileno()))

    def add_pass(self, number: int, assignment: Assignment) -> None:
        attached = worker.pack(assignment)
        try:
            self._channel.send(messages.AddPass(number, assignment.plan.naming), attached)
        finally:
            for descriptor in attached:
                os.close(descriptor)

    def drop_pass(self, number: int) -> None:
        if self._ending is None:
            self._channel.send(messages.DropPass(number))

    def hear(self) -> Any:
        """Wait for the supervisor's next message. If it has ended, return why: Unfit or Failed."""
        may_hang = self.job.way.gives_way_to_hangs and not self._pid
        watch = hangs.HangWatch(self._child) if self._child and may_hang else None
        while self._last_word is None:
            if not self._channel.poll(_LOOK_SECONDS):
                if watch is not None and watch.hangs():
                    self._kill_child()
                    self._last_word = Unfit("a fork of the trainer hangs")
                continue
            message, _ = self._channel.receive()
            if isinstance(message, messages.Slow):
                warnings.warn(message.text, StreamWarning, stacklevel=1)
            elif message is None or isinstance(message, (Unfit, Failed)):
                self._last_word = message or self._death()
            else:
                self._pid = self._pid or message.pid
                return message
        return self._last_word

    def _death(self) -> Unfit | Failed:
        if not self._pid and self.job.way == Way.FRESH:
            return Unfit("a fresh worker has died as it loaded the source")
        pid = self._pid or self._child
        return Failed(f"RuntimeError: the supervisor of the Loader's workers, process {pid} died")

    def stop(self) -> None:
        """Have the processes end. That takes a while, so it goes on in the background."""
        if self._ending is None:
            self._ending = threading.Thread(
                target=self._clean_up, name="tfplasma crew", daemon=True
            )
            try:
                self._ending.start()
            except RuntimeError:  # The interpreter is exiting.
                self._is_hurried.set()
                self._clean_up()

    def wait(self) -> None:
        """After `stop`, wait until the processes have ended."""
        self._is_hurried.set()
        if (
            self._ending
            and self._ending.is_alive()
            and self._ending is not threading.current_thread()
        ):
            self._ending.join()

    def has_ended(self) -> bool:
        return self._ending is not None and not self._ending.is_alive()

    def _clean_up(self) -> None:
        self._is_hurried.wait(_LINGER_SECONDS)
        self._channel.send(messages.Stop())
        with self._lifeline:
            # To wait in `recv` would keep Linux from sending the lifeline's signal.
            wait([self._lifeline], _STOP_SECONDS)
        self._kill_child()
        self._channel.close()

    def _kill_child(self) -> None:
        child, self._child = self._child, None
        with contextlib.suppress(ChildProcessError):  # The user's code has waited for it.
            if child and os.waitpid(child, os.WNOHANG)[0] == 0:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def fork_crew(job: Job, source: Source, assignment: Assignment) -> Crew:
    """Return a crew whose supervisor is a fork of this process."""

    def launch(channel: Channel, lifeline: tuple[int, int]) -> int:
        def run() -> None:
            supervisor.supervise(job, channel, lambda: source, {job.first_pass: assignment})

        return forking.fork([channel.fileno()], lifeline, run, job.way != Way.AS_IN_PYTORCH)

    return Crew(job, launch)
