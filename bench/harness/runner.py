# SPDX-License-Identifier: MIT
"""Runs an experiment's trials.

Rows take turns, so that a machine that drifts does so under all alike. A row
that fails or is skipped does not run again, and the other rows go on.
"""

import sys
import time
from pathlib import Path

from .arguments import Job, tell
from .catalog import Step
from .config import Config
from .results import Results
from .trial import Failed, Skipped, Trial, remove_tree

# The row that runs in place of one that this machine has to skip.
STAND_INS = {'xfs': 'kernel'}


def progress(text: str) -> None:
    """Rewrites one line of a terminal, and prints nothing elsewhere."""
    if sys.stderr.isatty():
        print(f'\r\033[K{text}', end='', file=sys.stderr, flush=True)


class Runner:
    def __init__(self, config: Config, work: Path) -> None:
        self.config = config
        self.shared = work / 'shared'
        self.results = Results()
        self.failures: list[str] = []
        self.seconds: dict[str, int] = {}

    def run(self, job: Job) -> list[str]:
        """Returns a remark for each row that has no figures."""
        name, prepare = job.experiment.name, job.experiment.prepare
        start = time.monotonic()
        self.shared.mkdir()
        progress(f'{name}: preparing')
        if prepare and (error := self._trial(name, 'preparation', prepare)):
            remarks = [self._remark(name, 'preparation', error)]
        else:
            remarks = self._rows(job)
        progress('')
        remove_tree(self.shared)
        self.seconds[name] = round(time.monotonic() - start)
        return remarks

    def _rows(self, job: Job) -> list[str]:
        name, rows = job.experiment.name, list(job.rows)
        remarks: dict[str, str] = {}
        for run in range(job.runs):
            for row in rows:
                if row in remarks:
                    continue
                progress(f'{name}: run {run + 1} of {job.runs}, {row}')
                if error := self._trial(name, row, job.experiment.trial):
                    remarks[row] = self._remark(name, row, error)
                if (isinstance(error, Skipped)
                        and STAND_INS.get(row, row) not in rows):
                    rows.append(STAND_INS[row])
        return list(remarks.values())

    def _trial(self, name: str, row: str, step: Step) -> Exception | None:
        try:
            with Trial(self.config, row, self.shared) as trial:
                step(trial)
        except (Failed, Skipped, OSError) as error:
            return error
        for figure in trial.recorded:
            self.results.add(name, *figure)
        return None

    def _remark(self, name: str, row: str, error: Exception) -> str:
        if isinstance(error, Skipped):
            return f'{row} was skipped: {error}'
        progress('')
        tell(f'{name}: {row} failed: {error}')
        self.failures.append(f'{name} {row}')
        return f'{row} FAILED: {error}'
