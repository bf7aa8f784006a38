# SPDX-License-Identifier: MIT
"""What recording a trace costs a mount, and how fast a trace replays."""

import json
import signal
import time

from harness.catalog import Suite
from harness.mounts import mount_row
from harness.table import Table
from harness.trial import Trial, expect
from harness.units import MIB, PAGE

from .fio import check_data, make_data, rate_columns, run_fio
from .hits import unpack

SUITE = Suite('lab', packages='fio zstd', legend={
    'off': 'pagefs, with nobody recording',
    'on': 'pagefs, with pagefsctl trace writing to a file',
    'stream': 'reads of 1 MiB, with the default folios and readahead',
})

HOT_SIZE = 32 * MIB


def tracing_table(table: Table) -> None:
    rate_columns(table, 'read', '4 KiB random')
    table.compare('read', 'on', 'off')


@SUITE.experiment('tracing', 'hot reads, while a trace is recorded', 'off on',
                  tracing_table, seconds=lambda config: 1.5,
                  runs=lambda config: 9)
def tracing(trial: Trial) -> None:
    mount = mount_row(trial, 'pagefs')
    make_data(mount.dir / 'data', HOT_SIZE)
    check_data(mount.dir / 'data', HOT_SIZE)
    before = mount.counters()
    trace = trial.dir / 'trace'
    recorder = (trial.start('pagefsctl', 'trace', '-o', trace, mount.dir)
                if trial.row == 'on' else None)
    run_fio(mount, 'read', HOT_SIZE, '--readonly', '--rw=randread', '--bs=4k',
            '--norandommap', '--time_based', '--runtime=1')
    after = mount.counters()
    expect('misses', after['misses'], '==', before['misses'])
    if recorder:
        recorder.send_signal(signal.SIGINT)
        expect("the recorder's status", recorder.wait(), '==', 0)
        expect('reads recorded', trace.read_text().count(',read,'), '>=',
               (after['read_bytes'] - before['read_bytes']) / PAGE)


def speed_table(table: Table) -> None:
    table.column('pages', 'pages', '/s')
    table.note('One cache of 128 MiB under policy=tuned, with no optimum, and '
               'with the time to read the trace. Requests in OLTP are of one '
               'page, and in P6 of 22 on average; both use 4 KiB folios.')


@SUITE.experiment('replay-speed', 'the rate of pagefs-replay',
                  'stream P6 OLTP', speed_table, seconds=lambda config: 3)
def replay_speed(trial: Trial) -> None:
    if trial.row == 'stream':
        trace = trial.dir / 'trace'
        trace.write_text('operation,file,offset,length\n' + ''.join(
            f'read,/file,{i % 300 * MIB},{MIB}\n' for i in range(200000)))
    else:
        trace = unpack(trial, trial.row)
    start = time.monotonic()
    result = json.loads(trial.run(
        'pagefs-replay', '--json', '--no-optimum', '--policy=tuned',
        '--cache-size=128M', trace))
    trial.record('pages', (result['hits'] + result['misses']) /
                 (time.monotonic() - start))
