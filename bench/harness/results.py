# SPDX-License-Identifier: MIT
"""Every run's figures, their statistics, and the rule for comparing them."""

import json
import statistics
from dataclasses import dataclass, field
from typing import Mapping

UNCLEAR = 'no clear difference'


@dataclass
class Sample:
    """One metric of one row, over all of its runs."""

    runs: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.runs)

    @property
    def spread(self) -> float:
        """Half the range, as a percentage of the median."""
        return 50 * (max(self.runs) - min(self.runs)) / self.median

    def over(self, other: 'Sample') -> float | None:
        """The ratio of the medians, or None if the ranges overlap."""
        apart = (min(self.runs) > max(other.runs)
                 or max(self.runs) < min(other.runs))
        return self.median / other.median if apart and other.median else None


class Results:
    """Samples by experiment, row and metric, in the order of arrival."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str, str], Sample] = {}

    def add(self, experiment: str, row: str, metric: str,
            value: float) -> None:
        key = experiment, row, metric
        self.samples.setdefault(key, Sample()).runs.append(value)

    def get(self, experiment: str, row: str, metric: str) -> Sample | None:
        return self.samples.get((experiment, row, metric))

    def rows(self, experiment: str) -> list[str]:
        return list(dict.fromkeys(
            row for name, row, _ in self.samples if name == experiment))

    def to_json(self, **header: Mapping[str, object]) -> str:
        """Puts each sample on a line of its own, for grep and diff."""
        lines = [f'  "{name}": {json.dumps(members)},\n'
                 for name, members in header.items()]
        samples = ',\n'.join('    ' + json.dumps({
            'experiment': experiment, 'row': row, 'metric': metric,
            'runs': [int(run) if run == int(run) else run
                     for run in sample.runs]})
            for (experiment, row, metric), sample in self.samples.items())
        return f'{{\n{"".join(lines)}  "results": [\n{samples}\n  ]\n}}\n'
