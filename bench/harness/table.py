# SPDX-License-Identifier: MIT
"""An experiment's table, ratios and notes, and the plots that go with them.

Whatever refers to a row or a metric that did not run is left out.
"""

from .config import Config
from .plots import Bars, Curve
from .results import UNCLEAR, Results, Sample
from .units import Unit, digits, show


class Table:
    def __init__(self, experiment: str, results: Results,
                 config: Config) -> None:
        self.experiment = experiment
        self.results = results
        self.config = config
        self.rows = results.rows(experiment)
        self.grids: list[list[list[str]]] = [[]]  # each is a list of columns
        self.ratios: list[tuple[str, str]] = []
        self.plots: list[Bars | Curve] = []
        self.notes: list[str] = []
        self._columns: dict[str, tuple[str, Unit]] = {}

    def get(self, row: str, metric: str) -> Sample | None:
        return self.results.get(self.experiment, row, metric)

    def column(self, metric: str, heading: str, unit: Unit) -> None:
        """The median, and for times and rates the spread."""
        def spread(sample: Sample | None) -> str:
            if (sample and len(sample.runs) > 1 and sample.median > 0
                    and unit in ('ns', 'bytes/s', '/s')):
                return f'+-{sample.spread:.0f}%'
            return ''

        samples = [self.get(row, metric) for row in self.rows]
        if not any(samples):
            return
        self._columns[metric] = heading, unit
        medians = [show(s.median, unit) if s else '-' for s in samples]
        spreads = [spread(sample) for sample in samples]
        if width := max(map(len, spreads)):
            heading = heading.ljust(max(map(len, medians)) + width + 1)
            medians = [f'{median} {text:{width}}'
                       for median, text in zip(medians, spreads)]
        self.grids[-1].append([heading, *medians])

    def wrap(self) -> None:
        """Puts the columns that follow in a grid of their own."""
        self.grids.append([])

    def ratio(self, text: str, above: Sample | None,
              below: Sample | None) -> None:
        if above and below:
            ratio = above.over(below)
            self.ratios.append(
                (text, UNCLEAR if ratio is None else digits(ratio) + 'x'))

    def compare(self, metric: str, above: str, below: str) -> None:
        """The ratio of two rows, in a metric that has a column."""
        if metric in self._columns:
            self.ratio(f'{self._columns[metric][0]}: {above} over {below}',
                       self.get(above, metric), self.get(below, metric))

    def chart(self, metric: str) -> None:
        """Draws a column as bars."""
        bars = {row: sample for row in self.rows
                if (sample := self.get(row, metric)) and sample.median > 0}
        if len(bars) > 1:
            self.plots.append(Bars(*self._columns[metric], bars))

    def note(self, text: str) -> None:
        self.notes.append(text)

    def lines(self) -> list[str]:
        """The grids and ratios, with an empty line after each."""
        lines = []
        for grid in filter(None, self.grids):
            names = ['', *self.rows]
            columns = [[name.ljust(max(map(len, names))) for name in names]]
            columns += [[cell.rjust(max(map(len, column))) for cell in column]
                        for column in grid]
            lines += ['  '.join(cells).rstrip() for cells in zip(*columns)]
            lines.append('')
        if self.ratios:
            width = max(len(text) for text, _ in self.ratios)
            lines += [f'{text:{width}}  {ratio}'
                      for text, ratio in self.ratios] + ['']
        return lines
