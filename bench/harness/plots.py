# SPDX-License-Identifier: MIT
"""Bar charts and curves, drawn in characters or as a gnuplot script."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Collection

from .results import Sample
from .units import Unit, iec, show

BAR_WIDTH = 48
CURVE_WIDTH = 45
CURVE_HEIGHT = 11

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE, RED, GREY = (
    '#0072b2', '#009e73', '#e69f00', '#d55e00', '#555555')


def quote(text: str) -> str:
    """A gnuplot string. Single quotes keep backquotes from running."""
    text = ''.join(c if c.isprintable() else '?' for c in text)
    return "'" + text.replace("'", "''") + "'"


def point(sample: Sample) -> str:
    return f'{sample.median} {min(sample.runs)} {max(sample.runs)}'


def tics(labels: dict[float, str]) -> str:
    return '(' + ', '.join(f'{quote(label)} {float(place)}'
                           for place, label in labels.items()) + ')'


def span(places: Collection[float], margin: float) -> str:
    return f'[{min(places) / margin}:{max(places) * margin}]'


def decades(samples: list[Sample]) -> dict[float, str]:
    """Labels for a logarithmic axis of time that spans every run."""
    runs = [run for sample in samples for run in sample.runs if run > 0]
    powers = range(math.floor(math.log10(min(runs))),
                   math.floor(math.log10(max(runs))) + 2)
    return {10.0 ** n: show(10.0 ** n, 'ns', exact=True) for n in powers}


@dataclass
class Bars:
    title: str
    unit: Unit
    bars: dict[str, Sample]

    def text(self) -> list[str]:
        most = max(sample.median for sample in self.bars.values())
        width = max(map(len, self.bars))
        return [self.title + (' (shorter is better)' * (self.unit == 'ns'))
                ] + [f'{row:{width}}{show(sample.median, self.unit):>11} |'
                     + '#' * round(BAR_WIDTH * sample.median / most)
                     for row, sample in self.bars.items()]

    def height(self) -> int:
        return 110 + 26 * len(self.bars)

    def gnuplot(self) -> list[str]:
        """Times span decades, so they are points on a logarithmic axis."""
        samples = list(self.bars.values())
        if self.unit == 'ns':
            axis = decades(samples)
            script = ['set logscale x', f'set xtics {tics(axis)}',
                      f'set xrange {span(axis, 1.05)}',
                      "set xlabel 'log scale; further left is better'"]
            bars = ''
        else:
            script = ['unset xtics', 'set xrange [0:*]',
                      "set xlabel 'longer is better'"]
            bars = ('$data using 2:1:(0):2:($1-0.35):($1+0.35) with '
                    "boxxyerror fs solid noborder lc '#b3d5e8', ")
        rows = {float(i): f'{row}: {show(sample.median, self.unit)}'
                for i, (row, sample) in enumerate(self.bars.items())}
        return script + [
            f'set ytics {tics(rows)} scale 0', 'set lmargin 28', 'unset key',
            f'set yrange [{len(rows) - 0.4}:-0.6]', '$data << END',
            *(f'{i} {point(sample)}' for i, sample in enumerate(samples)),
            'END', f'plot {bars}$data using 2:1:3:4 with xerrorbars '
            f"pt 7 lw 1.5 lc '{BLUE}'"]


@dataclass
class Series:
    mark: str
    name: str
    colour: str
    dashed: bool
    points: dict[int, Sample]  # by file size, ascending


@dataclass
class Curve:
    """Time against file size, with both axes logarithmic."""

    title: str
    series: list[Series]

    def sizes(self) -> list[int]:
        return sorted({size for one in self.series for size in one.points})

    def text(self) -> list[str]:
        sizes = self.sizes()
        medians = [sample.median for one in self.series
                   for sample in one.points.values()]
        low, high = min(medians), max(medians)

        def scale(value: float, least: float, most: float, steps: int) -> int:
            return round(steps * math.log(value / least)
                         / (math.log(most / least) or 1))

        def x_of(size: int) -> int:
            return 2 + scale(size, sizes[0], sizes[-1], CURVE_WIDTH - 8)

        def y_of(time: float) -> int:
            return scale(time, low, high, CURVE_HEIGHT - 1)

        canvas = [[' '] * (CURVE_WIDTH + 1) for _ in range(CURVE_HEIGHT)]
        for one in self.series:
            for (a, left), (b, right) in pairwise(one.points.items()):
                for x in range(x_of(a) + 3, x_of(b) - 1, 2):
                    share = (x - x_of(a)) / (x_of(b) - x_of(a))
                    canvas[y_of(left.median ** (1 - share)
                                * right.median ** share)][x] = '.'
        for one in self.series:
            for size, sample in one.points.items():
                # Marks that fall on one spot stand side by side.
                line, x = canvas[y_of(sample.median)], x_of(size)
                while line[x].isalpha() and x < CURVE_WIDTH:
                    x += 1
                line[x] = one.mark

        labels = {y_of(time): label for time, label in decades(
            [Sample(medians)]).items()}
        key = [f'{one.mark} {one.name}' for one in self.series]
        key += [''] * CURVE_HEIGHT
        axis = ''
        for size in sizes:
            axis = (axis + ' ').ljust(x_of(size) + 5) + iec(size)
        return [self.title] + [
            f'{labels.get(y, ""):>6} |{"".join(canvas[y])}{name}'.rstrip()
            for y, name in zip(reversed(range(CURVE_HEIGHT)), key)] + [axis]

    def height(self) -> int:
        return 440

    def gnuplot(self) -> list[str]:
        sizes = self.sizes()
        axis = decades([sample for one in self.series
                        for sample in one.points.values()])
        script = [
            'set logscale xy', 'set key outside right top Left reverse',
            f'set xtics {tics({size: iec(size) for size in sizes})}',
            f'set ytics {tics(axis)}', "set xlabel 'file size'",
            f'set xrange {span(sizes, 1.3)}', f'set yrange {span(axis, 1.05)}']
        plots = []
        for i, one in enumerate(self.series):
            script += [f'$d{i} << END', *(
                f'{size} {point(sample)}'
                for size, sample in one.points.items()), 'END']
            style = f"lc '{one.colour}' pt {6 if one.dashed else 7} ps 0.7"
            plots += [f'$d{i} using 1:2 with linespoints {style} lw 2 '
                      f'dt {1 + one.dashed} title {quote(one.name)}',
                      f'$d{i} with yerrorbars {style} notitle']
        return script + ['plot ' + ', '.join(plots)]
