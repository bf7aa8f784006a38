# SPDX-License-Identifier: MIT
"""How suites, experiments and settings are declared.

Each module in bench/experiments makes one Suite. An experiment is a function
that runs one trial, that is one run of one row, and a function that lays out
the table:

    SUITE = Suite('sorting', {'keys': Setting('1M', '64M', 'keys to sort')})

    def sort_table(table: Table) -> None:
        table.column('time', 'per sort', 'ns')

    @SUITE.experiment('sort', 'sorting random keys', 'ours theirs', sort_table,
                      seconds=lambda config: config['keys'] / 1e6)
    def sort(trial: Trial) -> None:
        trial.record_output('sorter', trial.row, trial.config['keys'])
"""

from dataclasses import dataclass, field
from typing import Callable, NamedTuple

from .config import Config
from .table import Table
from .trial import Trial

Step = Callable[[Trial], None]


class Setting(NamedTuple):
    default: str
    full: str
    help: str


@dataclass(eq=False)
class Experiment:
    suite: 'Suite'
    name: str
    summary: str
    rows: list[str]
    trial: Step
    table: Callable[[Table], None]
    seconds: Callable[[Config], float]  # a guess at one run of one row
    full_rows: list[str]  # more rows, which run only with --full or by name
    headline: list[str]  # its rows in the default run
    runs: Callable[[Config], int]  # unless --runs says otherwise
    deterministic: bool  # one run is enough, whatever --runs says
    prepare: Step | None  # runs once, and may leave files in Trial.shared
    needs: str | None  # the experiment whose results its table also uses


@dataclass
class Suite:
    name: str
    settings: dict[str, Setting] = field(default_factory=dict)
    packages: str = ''
    mounts: bool = True  # it needs FUSE
    legend: dict[str, str] = field(default_factory=dict)  # explains rows
    experiments: list[Experiment] = field(default_factory=list)

    def experiment(self, name: str, summary: str, rows: str,
                   table: Callable[[Table], None], *,
                   seconds: Callable[[Config], float],
                   full_rows: str = '', headline: str = '',
                   runs: Callable[[Config], int] = lambda config: 3,
                   deterministic: bool = False, prepare: Step | None = None,
                   needs: str | None = None) -> Callable[[Step], Step]:
        def declare(trial: Step) -> Step:
            self.experiments.append(Experiment(
                self, name, summary, rows.split(), trial, table, seconds,
                full_rows.split(), headline.split(), runs, deterministic,
                prepare, needs))
            return trial
        return declare
