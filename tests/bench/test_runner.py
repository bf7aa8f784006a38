# SPDX-License-Identifier: MIT
"""How the harness runs trials, on made-up experiments that mount nothing."""

import io
import tempfile
import unittest
from contextlib import redirect_stderr
from pathlib import Path

from harness.arguments import Job
from harness.catalog import Step, Suite
from harness.config import Config
from harness.runner import Runner
from harness.trial import Process, Trial, expect


class Trials(unittest.TestCase):
    def run_twice(self, rows: str, step: Step) -> Runner:
        suite = Suite('s')
        suite.experiment('e', '', rows, print, seconds=lambda _: 0)(step)
        with tempfile.TemporaryDirectory() as work:
            runner = Runner(Config({}), Path(work))
            with redirect_stderr(io.StringIO()):
                runner.run(Job(suite.experiments[0], rows.split(), 2))
            self.assertEqual(list(Path(work).iterdir()), [])
        return runner

    def test_failed_row_has_no_figure_and_leaves_no_process(self) -> None:
        started: list[Process] = []

        def step(trial: Trial) -> None:
            started.append(trial.start('sleep', 60))
            trial.record('m', 1)
            expect('wrong rows', trial.row == 'bad', '==', 0)

        runner = self.run_twice('bad good', step)
        self.assertEqual(runner.results.rows('e'), ['good'])
        self.assertEqual(runner.failures, ['e bad'])
        self.assertEqual([process.returncode for process in started], [-9] * 3)

    def test_kernel_stands_in_for_xfs(self) -> None:
        def step(trial: Trial) -> None:
            trial.run('sh', '-c', f'exit {77 if trial.row == "xfs" else 0}')
            trial.record('m', 1)

        runner = self.run_twice('xfs trim', step)
        self.assertEqual(runner.failures, [])
        self.assertEqual(
            {key[1]: one.runs for key, one in runner.results.samples.items()},
            {'trim': [1, 1], 'kernel': [1, 1]})
