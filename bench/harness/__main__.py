# SPDX-License-Identifier: MIT
"""Carries out bench/run: prepares, runs each experiment, and reports."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments import SUITES, headline

from . import machine, mounts, report
from .arguments import Job, Plan, die, parse, tell
from .runner import Runner, progress
from .table import Table
from .trial import STOP_SIGNALS, remove_tree, uninterrupted


def stop(number: int, _: object) -> None:
    """Unwinds the stack, which unmounts; a second signal must not."""
    for each in STOP_SIGNALS:
        signal.signal(each, lambda *_: None)
    sys.exit(130 if number == signal.SIGINT else 143)


def run_job(plan: Plan, job: Job, runner: Runner) -> report.Section:
    experiment = job.experiment
    remarks = runner.run(job)
    table = Table(experiment.name, runner.results, runner.config)
    experiment.table(table)
    if job.runs == 1 and not experiment.deterministic:
        table.note('Each row ran once, so a ratio may be noise.')
    table.notes += remarks
    if not plan.tables:
        for remark in remarks:
            print(report.printable(f'{experiment.name}: {remark}'), flush=True)
    legend = mounts.LEGEND | experiment.suite.legend
    return report.Section(
        f'{experiment.name}: {experiment.summary}', table,
        {row: legend[row] for row in table.rows if row in legend})


def save_json(plan: Plan, runner: Runner) -> None:
    if plan.json:
        plan.json.write_text(runner.results.to_json(
            about=machine.facts(plan), settings=plan.config.settings,
            seconds=runner.seconds))


def run_plan(plan: Plan, runner: Runner) -> None:
    """Saves the JSON and the page as each experiment ends."""
    about = machine.describe(plan)
    print(report.printable('\n'.join(about)), flush=True)
    pages: list[str] = []
    explained: set[str] = set()
    curve, summary, no_page = None, [], ''
    for job in plan.jobs:
        section = run_job(plan, job, runner)
        save_json(plan, runner)
        if plan.summary:
            curve = headline.curve(runner.results, plan.config)
            summary = headline.summary(runner.results, plan.config)
        try:
            pages.append(section.html())
            plan.report.write_text(report.page(about, curve, summary, pages),
                                   encoding='utf-8')
        except (OSError, subprocess.CalledProcessError) as error:
            no_page = f'cannot write {plan.report}: {error}'
        section.legend = {row: text for row, text in section.legend.items()
                          if row not in explained}
        explained.update(section.legend)
        name = job.experiment.name
        if plan.tables:
            print(section.text(plan.charts), flush=True)
        tell(f'{name} took {runner.seconds[name]} s')
    print()
    if curve and plan.charts:
        print(*curve.text(), '', sep='\n')
    for line in summary:
        print(line)
    if no_page:
        tell(no_page)
    else:
        print(report.printable(
            f'All tables and plots: {os.path.relpath(plan.report)}'))
    sys.stdout.flush()


def main() -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    plan = parse(SUITES, sys.argv[1:])
    machine.prepare(plan)
    seconds = sum(job.experiment.seconds(plan.config) * len(job.rows)
                  * job.runs for job in plan.jobs)
    if seconds >= 90:
        tell(f'this takes about {seconds / 60:.0f} minutes; '
             'Ctrl-C stops it cleanly')
    work = Path(tempfile.mkdtemp(prefix='pagefs-bench.', dir=plan.work))
    runner = Runner(plan.config, work)
    try:
        run_plan(plan, runner)
    finally:
        with uninterrupted():
            remove_tree(work)
            save_json(plan, runner)
            progress('')
    if runner.failures:
        die('these failed: ' + ', '.join(runner.failures))


if __name__ == '__main__':
    try:
        main()
    except BrokenPipeError:
        # Python would try to flush the closed pipe again on its way out.
        os._exit(143)
