# SPDX-License-Identifier: MIT
"""One run of one row: its directory, processes, checks and figures.

Whatever a trial starts or mounts is gone when it ends, however it ends. If a
check fails, none of the trial's figures count.
"""

import operator
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Iterator

from .config import Config

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
SKIP_STATUS = 77  # as Automake's tests use it
COMPARISONS = {'==': operator.eq, '>=': operator.ge, '<=': operator.le}

Process = subprocess.Popen[bytes]


class Failed(Exception):
    """The workload or its result was not what it should be."""


class Skipped(Exception):
    """This machine cannot run the row."""


def expect(what: str, value: float, comparison: str, wanted: float) -> None:
    if not COMPARISONS[comparison](value, wanted):
        raise Failed(
            f'{what}: {value}, where it should be {comparison} {wanted}')


def figures(output: str) -> dict[str, float]:
    """Reads lines of "name value"."""
    return {name: float(value)
            for name, value in map(str.split, output.splitlines())}


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back. A signal mask would pass on to child processes."""
    caught: list[int] = []
    handlers = {number: signal.signal(number, lambda n, _: caught.append(n))
                for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def remove_tree(path: Path) -> None:
    """Never descends into a mount that has failed to go."""
    subprocess.run(['rm', '-rf', '--one-file-system', path], process_group=0)


class Trial:
    def __init__(self, config: Config, row: str, shared: Path) -> None:
        self.config = config
        self.row = row
        self.shared = shared  # lasts as long as the experiment
        self.dir = shared / 'trial'
        self.recorded: list[tuple[str, str, float]] = []
        self.cleanup = ExitStack()
        self.environment = config.environment()
        self._commands: list[Process] = []

    def __enter__(self) -> 'Trial':
        self.dir.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        # A command inside a FUSE request dies only once its daemon has
        # replied or ended, so the wait for commands follows the unmounting.
        with uninterrupted():
            for process in self._commands:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            self.cleanup.close()
            for process in self._commands:
                process.wait()
            remove_tree(self.dir)

    def record(self, metric: str, value: float, row: str = '') -> None:
        self.recorded.append((row or self.row, metric, value))

    def record_all(self, values: dict[str, float], row: str = '') -> None:
        for metric, value in values.items():
            self.record(metric, value, row)

    def record_output(self, *command: object) -> None:
        """Records each "METRIC VALUE [ROW]" that the command prints."""
        for line in self.run(*command).splitlines():
            metric, value, *row = line.split()
            self.record(metric, float(value), *row)

    def need(self, program: str) -> None:
        if not shutil.which(program, path=self.environment['PATH']):
            raise Skipped(f'{program} is not installed')

    def start(self, *command: object, stdin: IO[bytes] | None = None,
              stdout: IO[bytes] | int = subprocess.DEVNULL,
              stderr: IO[bytes] | int | None = None,
              cwd: Path | None = None, daemon: bool = False) -> Process:
        """The caller must see to the end of a daemon, through `cleanup`."""
        with uninterrupted():
            process = subprocess.Popen(
                [str(word) for word in command], env=self.environment,
                stdin=stdin or subprocess.DEVNULL, stdout=stdout,
                stderr=stderr, cwd=cwd, process_group=0)
            if not daemon:
                self._commands.append(process)
        return process

    def run(self, *command: object, stdin: IO[bytes] | None = None,
            cwd: Path | None = None) -> str:
        """Returns the output. A pipe would wake us while the clock runs."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            status = self.start(*command, stdin=stdin, stdout=out, stderr=err,
                                cwd=cwd).wait()
            if status == SKIP_STATUS:
                raise Skipped(read_back(err))
            if status:
                raise Failed(f'{command[0]} failed: {read_back(err)[-800:]}')
            return read_back(out)


def read_back(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors='replace').strip()
