# SPDX-License-Identifier: MIT
"""The command line of bench/run, and the plan of work that it asks for."""

import argparse
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from .catalog import Experiment, Setting, Suite
from .config import Config
from .report import printable


@dataclass
class Job:
    experiment: Experiment
    rows: list[str]
    runs: int


@dataclass
class Plan:
    config: Config
    jobs: list[Job]
    prebuilt: bool  # install and build nothing
    tables: bool
    charts: bool
    summary: bool
    work: Path
    json: Path | None
    report: Path


def tell(message: str) -> None:
    print(f'bench/run: {printable(message)}', file=sys.stderr)


def die(message: str, status: int = 1) -> NoReturn:
    tell(message)
    sys.exit(status)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        die(message, 2)


def make_parser(suites: list[Suite]) -> Parser:
    parser = Parser(
        prog='bench/run',
        usage='%(prog)s [OPTION...] [SUITE|EXPERIMENT...] [SETTING=VALUE...]',
        description='Build pagefs and measure it. The default is the suite '
        '"headline", summed up on one screen. The other suites are '
        + ', '.join(suite.name for suite in suites) + '.',
        epilog='TRUNC_BENCH may name a build of the original trunc-bench, to '
        'run in place of ours. See pagefs-benchmarks(7).')
    parser.add_argument('words', nargs='*', help=argparse.SUPPRESS)
    for flag, text in (
            ('--list', 'list the experiments, their rows and the settings'),
            ('--full', 'use the sizes of the mailing-list threads'),
            ('--no-chart', 'draw no charts in the terminal')):
        parser.add_argument(flag, action='store_true', help=text)
    parser.add_argument('-o', action='append', default=[], metavar='A,B,...',
                        help='give these options to every pagefs mount')
    for flag, value, text in (
            ('--rows', 'A,B,...', 'run only these rows'),
            ('--runs', 'N', 'run each row N times (3; 1 above 64 GiB)'),
            ('--json', 'FILE', "save every run's raw figures"),
            ('--report', 'FILE', 'write the page here (report.html, in the '
             'build directory)'),
            ('--dir', 'DIR', 'keep sources and swap files in DIR (/var/tmp)'),
            ('--build', 'DIR', 'use the programs built in DIR; install and '
             'build nothing'),
            ('--daemon', 'DIR', 'take pagefs and pagefsctl from another '
             'build, to compare releases'),
            ('--traces', 'DIR', 'read block traces from DIR ($TRACES)')):
        parser.add_argument(flag, metavar=value, help=text)
    return parser


def list_catalog(suites: list[Suite], settings: dict[str, Setting]) -> None:
    print('headline\n  ' + ' '.join(
        e.name for suite in suites for e in suite.experiments if e.headline))
    for suite in suites:
        print(suite.name)
        for e in suite.experiments:
            more = f' ({" ".join(e.full_rows)})' if e.full_rows else ''
            print(f'  {e.name:14} {e.summary}\n'
                  f'  {"":14} rows: {" ".join(e.rows)}{more}')
    print(f'\n{"setting":16} {"default":>8} {"--full":>8}')
    for name, (default, full, text) in settings.items():
        print(f'  {name:14} {default:>8} {full:>8}  {text}')


def number(name: str, text: str) -> int:
    match = re.fullmatch(r'([0-9]{1,18}(?:\.[0-9]+)?)([KMGT]?)', text.upper())
    value = 0.0
    if match:
        value = float(match[1]) * (1 << 10 * ' KMGT'.index(match[2] or ' '))
    if value < 1:
        die(f'{name} takes a number above 0, such as 8 or 512M, '
            f'not {text!r}', 2)
    return round(value)


def read_settings(settings: dict[str, Setting], full: bool,
                  words: list[str]) -> dict[str, int]:
    texts = {name: setting.full if full else setting.default
             for name, setting in settings.items()}
    for word in words:
        name, _, text = word.partition('=')
        if name not in texts:
            die(f'{word!r} names no setting; see --list', 2)
        texts[name] = text
        if name == 'huge' and not any(w.startswith('advised=') for w in words):
            texts['advised'] = text
    return {name: number(name, text) for name, text in texts.items()}


def choose(suites: list[Suite], names: list[str], wanted: list[str],
           full: bool) -> dict[Experiment, list[str]]:
    """Returns the experiments to run, in order, each with its rows."""
    catalog = {e.name: e for suite in suites for e in suite.experiments}
    chosen: dict[Experiment, list[str]] = {}
    for name in names:
        found = [e for e in catalog.values() if name in (e.name, e.suite.name)
                 or name == 'headline' and e.headline]
        if not found:
            die(f'there is no suite or experiment {name!r}; see --list', 2)
        for e in found:
            if wanted:
                rows = [row for row in e.rows + e.full_rows if row in wanted]
            elif name == 'headline':
                rows = e.headline
            else:
                rows = e.rows + (e.full_rows if full else [])
            if rows:
                if e.needs:
                    chosen.setdefault(catalog[e.needs],
                                      rows if wanted else e.headline)
                chosen[e] = rows
    for row in wanted:
        if not any(row in rows for rows in chosen.values()):
            die(f'these experiments have no row {row!r}; see --list', 2)
    return chosen


def resolve(path: str | None) -> Path | None:
    return Path(path).resolve() if path else None


def check_paths(plan: Plan) -> None:
    config = plan.config
    if not plan.work.is_dir() or not os.access(plan.work, os.W_OK):
        die(f"'{plan.work}' is not a directory that you may write to; "
            'see --dir')
    if plan.prebuilt and not (config.build / 'bench').is_dir():
        die(f"nothing is built in '{config.build}'")
    daemon = config.daemon / 'pagefs' if config.daemon else None
    for what, path in (('--daemon', daemon),
                       ('TRUNC_BENCH', config.trunc_bench)):
        if path and not (path.is_file() and os.access(path, os.X_OK)):
            die(f"{what}: '{path}' is not a program")


def parse(suites: list[Suite], argv: list[str]) -> Plan:
    args = make_parser(suites).parse_intermixed_args(argv)
    settings = {name: setting for suite in suites
                for name, setting in suite.settings.items()}
    if args.list:
        list_catalog(suites, settings)
        sys.exit()
    if args.runs is not None and not re.fullmatch('[1-9][0-9]*', args.runs):
        die(f'--runs takes a number above 0, not {args.runs!r}', 2)
    config = Config(
        read_settings(settings, args.full,
                      [word for word in args.words if '=' in word]),
        resolve(args.build) or Config.build, resolve(args.daemon),
        tuple(args.o),
        resolve(args.traces or os.environ.get('TRACES')) or Config.traces,
        resolve(os.environ.get('TRUNC_BENCH')))
    names = [word for word in args.words if '=' not in word]
    chosen = choose(suites, names or ['headline'],
                    args.rows.split(',') if args.rows else [], args.full)
    plan = Plan(
        config,
        [Job(e, rows,
             1 if e.deterministic else int(args.runs or e.runs(config)))
         for e, rows in chosen.items()],
        prebuilt=bool(args.build),
        tables=bool(names or args.full or args.rows),
        charts=not args.no_chart,
        summary='headline' in (names or ['headline']),
        work=Path(args.dir or '/var/tmp').resolve(), json=resolve(args.json),
        report=resolve(args.report) or config.build / 'report.html')
    check_paths(plan)
    for path in args.json, args.report:
        try:
            if path:
                open(path, 'a').close()
        except OSError as error:
            die(f'cannot write to {path!r}: {error.strerror}')
    return plan
