# SPDX-License-Identifier: MIT
"""The harness's statistics, tables and reports, on made-up figures.

The mount suite "bench" runs these. By hand, from the top of the tree:

    PYTHONPATH=bench python3 -B -m unittest discover tests/bench
"""

import base64
import json
import re
import shutil
import unittest
from xml.etree import ElementTree

from experiments import headline
from harness import report
from harness.config import Config
from harness.results import Results, Sample
from harness.table import Table
from harness.units import GIB, show

CONFIG = Config({'files': 48, 'resident_files': 6, 'huge': 200 * GIB,
                 'advised': 200 * GIB})
HOSTILE = '<script>\x1b[2J\'`false`'


def add(results: Results, experiment: str, row: str, metric: str,
        *runs: float) -> None:
    for run in runs:
        results.add(experiment, row, metric, run)


def table_of(**rows: list[float]) -> Table:
    results = Results()
    for row, runs in rows.items():
        add(results, 'e', row, 't', *runs)
    table = Table('e', results, CONFIG)
    table.column('t', 'time', 'ns')
    return table


def default_run(kernel: float) -> Results:
    """pagefs takes 100 us at any size, and batch is linear."""
    results = Results()
    for metric in 'call', 'settled', 'command':
        for row, time in (('pagefs', 1e5), ('trim', 1e5), ('floor', 5e4),
                          ('xfs', kernel), ('batch', 2e9), ('entry', 3e9)):
            for name in 'trunc-bench', 'all-resident', 'truncate', 'fadvise':
                add(results, name, row, metric, 0.9 * time, time, 1.1 * time)
            for size in headline.smaller_sizes(CONFIG):
                small = time if row == 'trim' else time * size / CONFIG['huge']
                add(results, 'curve', row, f'{metric}@{size}', small, small)
    return results


class Statistics(unittest.TestCase):
    def test_ratio_is_of_medians(self) -> None:
        self.assertEqual(Sample([7, 9]).over(Sample([1, 6, 2])), 4)
        self.assertEqual(Sample([1, 6, 2]).over(Sample([7, 9])), 0.25)

    def test_ranges_that_meet_have_no_ratio(self) -> None:
        for runs in [3, 90, 99], [0, 1], [2], [0, 9]:
            self.assertIsNone(Sample([1, 2, 3]).over(Sample(list(runs))))

    def test_rounding_carries_into_the_next_unit(self) -> None:
        self.assertEqual(show(999.7e3, 'ns'), '1.00 ms')

    def test_json_has_every_run(self) -> None:
        results = Results()
        add(results, 'e', HOSTILE, 'm', 2, 0.5)
        self.assertEqual(json.loads(results.to_json(about={'a': HOSTILE})), {
            'about': {'a': HOSTILE},
            'results': [{'experiment': 'e', 'row': HOSTILE, 'metric': 'm',
                         'runs': [2, 0.5]}]})


class Tables(unittest.TestCase):
    def test_medians_spreads_and_ratios(self) -> None:
        table = table_of(fast=[3000, 1000, 2000], slow=[9e6, 7e6],
                         near=[2500, 9000])
        for row in 'slow', 'near', 'absent':
            table.compare('t', row, 'fast')
        text = '\n'.join(table.lines())
        self.assertRegex(text, r'fast +2\.00 us \+-50%')
        self.assertRegex(text, r'slow over fast +4000x')
        self.assertRegex(text, r'near over fast +no clear difference\n')
        self.assertNotIn('absent', text)

    @unittest.skipUnless(shutil.which('gnuplot'), 'gnuplot is not installed')
    def test_page_escapes_names_and_holds_its_plots(self) -> None:
        table = table_of(**{HOSTILE: [1.0, 2.0], 'other': [5.0, 7.0]})
        table.chart('t')
        table.note(HOSTILE)
        section = report.Section(HOSTILE, table, {HOSTILE: HOSTILE})
        page = report.page([HOSTILE], headline.curve(default_run(1e6), CONFIG),
                           [HOSTILE], [section.html()])
        self.assertNotIn('<script', page)
        self.assertNotIn('\x1b', page + section.text(charts=True))
        curve, bars = (
            ''.join(ElementTree.fromstring(base64.b64decode(svg)).itertext())
            for svg in re.findall('src="data:[^,]*,([^"]*)', page))
        self.assertIn('200 GiB', curve)
        self.assertIn('`false`', bars)


class Summary(unittest.TestCase):
    def test_fits_one_screen(self) -> None:
        results = default_run(kernel=2e6)
        curve = headline.curve(results, CONFIG)
        assert curve
        lines = curve.text() + headline.summary(results, CONFIG)
        self.assertLessEqual(len(lines), 38)
        self.assertLessEqual(max(map(len, lines)), 80)

    def test_ratios_are_to_pagefs_at_the_same_folio_size(self) -> None:
        text = '\n'.join(headline.summary(default_run(kernel=2e6), CONFIG))
        self.assertRegex(text, r'100 us +2\.00 ms 20x +100 us +2\.00 s 20000x')

    def test_overlap_gives_no_ratio(self) -> None:
        text = '\n'.join(headline.summary(default_run(kernel=1.1e5), CONFIG))
        self.assertRegex(text, '110 us ~')
        self.assertNotIn('1.1x', text)

    def test_advice_that_returns_before_the_drop_is_not_timed(self) -> None:
        results = Results()
        add(results, 'fadvise', 'batch', 'call', 1e3)
        add(results, 'fadvise', 'batch', 'settled', 1e9)
        text = '\n'.join(headline.summary(results, CONFIG))
        self.assertIn('1.00 s', text)
        self.assertNotIn('1.00 us', text)
