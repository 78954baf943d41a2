"""Starts crews, in the first way that gives what the caller would."""

from __future__ import annotations

import dataclasses
import itertools
import os
import warnings

from tfplasma._errors import StreamWarning
from tfplasma._loader import failures
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.workers import comparing, fresh
from tfplasma._loader.workers.crew import Crew, fork_crew
from tfplasma._loader.workers.messages import Failed, Job, Preview, Ready, Unfit, Way
from tfplasma._loader.workers.sequence import Address
from tfplasma._loader.workers.writer import Assignment

crew_numbers = itertools.count(1)


@dataclasses.dataclass(frozen=True)
class Opening:
    """A pass that needs workers from one position on."""

    address: Address
    number: int
    head: int
    source: Source
    assignment: Assignment
    workers_before: int  # An earlier crew has had this many.


class Staffing:
    """Remembers which way works for one Loader, and ends all that it has started.

    Args:
        workers: How many workers a crew starts with.
        may_grow: Whether a crew adds workers when that helps. The next then starts with as many.
    """

    def __init__(self, workers: int, may_grow: bool = False) -> None:
        self._workers, self._may_grow, self._way = workers, may_grow, Way.FORKED
        self._first_trouble: Unfit | None = None  # This is why a fork would not do.
        self._interpreter: fresh.FreshInterpreter | None = None
        self._crews: list[Crew] = []
        self._is_closed = False

    def start_crew(self, opening: Opening) -> Crew | None:
        """Return a crew that is ready for the pass, or None if the caller must make the batches.

        Raises:
            ProducerFailed: No way can make them.
        """
        while self._way != Way.CALLER:
            try:
                crew = self._launch(opening)
            except fresh.CannotStart as error:
                self._do_without_workers(str(error))
                continue
            self._crews.append(crew)
            is_fit = False
            try:
                is_fit = self._check(crew, opening)
            finally:
                if not is_fit or self._is_closed:
                    self.dismiss(crew)
            if is_fit:
                return crew
        return None

    def _launch(self, opening: Opening) -> Crew:
        source, plan = opening.source, opening.assignment.plan
        workers = max(self._workers, opening.workers_before if self._may_grow else 0)
        processes = source.count_processes(workers)
        job = Job(
            opening.address,
            next(crew_numbers),
            self._way,
            processes or workers,
            opening.number,
            0 if plan.strands else opening.head,
            plan.naming,
            needs_preview=processes is None or self._way != Way.FORKED,
            most_workers=(self._may_grow and source.count_processes(plan.ahead or ENDLESS)) or 0,
            timeout=source.recipe.timeout,
        )
        if self._way == Way.FORKED:
            return fork_crew(job, source, opening.assignment)
        packed = fresh.pack(source)
        try:
            if self._interpreter is None or not self._interpreter.is_running():
                self._close_interpreter()
                self._interpreter = fresh.FreshInterpreter()
            crew = self._interpreter.start_crew(job, packed)
        finally:
            os.close(packed.file)
        crew.add_pass(opening.number, opening.assignment)
        return crew

    def _check(self, crew: Crew, opening: Opening) -> bool:
        """Wait for a new crew, and return whether it is fit. If not, choose the next way."""
        word = crew.hear()
        if isinstance(word, Ready) and crew.job.way.is_fresh:
            word = crew.hear()
        if isinstance(word, (Unfit, Failed)):
            self.learn_from(crew)
            return False
        if isinstance(word, Preview) and not word.was_fatal:
            plan, position = opening.assignment.plan, crew.job.first_position
            if difference := comparing.difference(word.batch, opening.source, plan, position):
                self._do_without_workers(f"a fresh worker {difference}")
                return False
        return True

    def learn_from(self, crew: Crew) -> None:
        """Choose the next way after a crew has ended by itself, or raise if it has failed."""
        while not isinstance(word := crew.hear(), (Unfit, Failed)):
            pass
        self.dismiss(crew)
        if isinstance(word, Failed):
            raise failures.from_text(word.failure)
        if crew.job.way == self._way == Way.FRESH_APART:
            self._do_without_workers(word.reason)
        elif crew.job.way == self._way:
            self._first_trouble, self._way = self._first_trouble or word, Way(self._way + 1)

    def _do_without_workers(self, reason: str) -> None:
        trouble = self._first_trouble
        assert trouble is not None
        self._close_interpreter()
        if trouble.failure is not None:
            self._first_trouble, self._way = None, Way.FORKED
            raise failures.from_text(trouble.failure)
        self._way = Way.CALLER
        warnings.warn(
            f"{trouble.reason}, and {reason}. So the Loader makes its batches in this process, as "
            "with workers=0. To have workers, let the source open files on first use and leave "
            "them out of __getstate__, and make other settings in worker_init=.",
            StreamWarning,
            stacklevel=1,
        )

    def dismiss(self, crew: Crew) -> None:
        """Have a crew end."""
        crew.stop()
        self._crews = [other for other in self._crews if not other.has_ended()]

    def _close_interpreter(self) -> None:
        interpreter, self._interpreter = self._interpreter, None
        if interpreter is not None:
            interpreter.close()

    def close(self) -> None:
        """End every process, and wait for that."""
        self._is_closed, crews = True, list(self._crews)
        for crew in crews:
            crew.stop()
        for crew in crews:
            crew.wait()
        self._close_interpreter()
