# SPDX-License-Identifier: MIT
"""What a whole clean file hides: partial invalidation, its effect on readers,
pinned files, and what shadows and marker pages cost."""

import re
import signal
import subprocess
from pathlib import Path

from harness.catalog import Setting, Suite
from harness.mounts import mount_row, source_of
from harness.table import Table
from harness.trial import Trial, expect
from harness.units import GIB, MIB, PAGE, iec

from .fio import make_data
from .threads import (fill_seconds, huge_runs, huge_seconds,
                      invalidation_columns, mount_huge)

SUITE = Suite('costs', packages='xfsprogs', settings={
    'stride': Setting('10000', '10000', 'one page in this many is dirty'),
    'pinned': Setting('1G', '2G', 'the file that is pinned'),
    'shadows': Setting('32G', '200G', 'the file whose shadows are weighed'),
    'opened': Setting('256M', '1G', 'the cached file that is opened'),
    'opens': Setting('5000', '20000', 'opens to time'),
}, legend={
    'pinned': 'pagefs, on a pinned file; a row in -4k has 4 KiB folios',
    'unpinned': 'pagefs, on a file that is resident but not pinned',
    'limited': 'max_folio=4k, with shadow_limit=4M',
    'markers': 'pagefs, which places marker pages to hear a plain fadvise',
    'nomarkers': 'pagefs -o nomarkers',
})

ROWS = 'pagefs trim batch entry'


def partial_table(table: Table) -> None:
    table.column('dirty', 'dirty', 'count')
    invalidation_columns(table)
    for metric in 'call', 'settled':
        table.compare(metric, 'batch', 'trim')
    table.chart('call')
    table.note(f'The file is {iec(table.config["huge"])}.')


def truncate_half(trial: Trial, with_reader: bool) -> None:
    size = trial.config['huge']
    half = size // 2
    if with_reader:
        make_data(source_of(trial) / 'other', 4 * MIB)
    mount = mount_huge(trial, trial.row)
    file = mount.make_shadows('huge', size)
    options: list[object] = []
    if with_reader:
        trial.run('pagefsctl', 'warm', mount.dir / 'other')
        options = ['--reader', mount.dir / 'other']
    mount.rehearse('truncate', '-s', 0)
    trial.record_all(mount.check_cached(size, file))
    trial.record_all(
        mount.time_call('truncate', '-s', half, file, options=options))
    mount.check_size(half, file)
    left = mount.count()['shadow']
    expect('shadow pages left', left, '<=', -(-half // PAGE))
    # A large folio's shadow that straddles the cut may go whole.
    expect('shadow pages left', left, '>=', (half - 2 * MIB) // PAGE)


@SUITE.experiment('half', 'truncate half of the huge file of shadows', ROWS,
                  partial_table, seconds=huge_seconds, runs=huge_runs)
def half(trial: Trial) -> None:
    truncate_half(trial, with_reader=False)


@SUITE.experiment(
    'dirty', 'DONTNEED of it, with scattered dirty pages, their writer open',
    ROWS, partial_table, seconds=huge_seconds, runs=huge_runs)
def dirty(trial: Trial) -> None:
    size, stride = trial.config['huge'], trial.config['stride']
    trial.need('xfs_io')
    advise = 'pagefsctl', 'run', '--', 'xfs_io', '-r', '-c'
    mount = mount_huge(trial, trial.row, 'cache_size=256M', 'dirty_limit=128M',
                       'dirty_age=3600')
    file = mount.make_shadows('huge', size)
    mount.rehearse(*advise, 'fadvise -d 0 1')
    writer = trial.start('scatter', 'write', file, stride,
                         stdout=subprocess.PIPE)
    assert writer.stdout
    with writer.stdout:
        written = int(writer.stdout.readline() or 0)
    expect('pages written', written, '>=', 1)
    trial.record_all(mount.check_cached(size * 9 // 10, file))
    dirty_pages = mount.counters()['dirty_pages']
    trial.record('dirty', dirty_pages)
    expect('dirty pages', dirty_pages, '>=', written)

    trial.record_all(mount.time_call(*advise, f'fadvise -d 0 {size}', file))

    left = mount.count()
    expect('shadow pages left', left['shadow'], '==', 0)
    expect('resident pages left', left['resident'], '>=', written)
    writer.send_signal(signal.SIGUSR1)
    expect("the writer's exit status", writer.wait(), '==', 0)
    trial.run('scatter', 'check', source_of(trial) / 'huge', stride)


def readers_table(table: Table) -> None:
    table.column('settled', 'settled', 'ns')
    table.column('reads', 'reads', 'count')
    table.column('worst', 'worst', 'ns')
    table.wrap()
    table.column('quiet_p99', 'quiet p99', 'ns')
    table.column('p99', 'their p99', 'ns')
    table.column('long_p99', 'p99 of 10,000', 'ns')
    for row in table.rows:
        for metric, name in ('p99', 'meanwhile'), ('long_p99', 'of 10,000'):
            table.ratio(f'{row}: p99 {name} over quiet',
                        table.get(row, metric), table.get(row, 'quiet_p99'))
    table.note("Reads are those from the truncate's start until settled. "
               'Where they are too few, the last column goes on past that, '
               'to 10,000.')


@SUITE.experiment(
    'readers', '4 KiB reads of another file, while half of it is truncated',
    ROWS, readers_table, runs=huge_runs,
    seconds=lambda config: 1 + huge_seconds(config))
def readers(trial: Trial) -> None:
    truncate_half(trial, with_reader=True)


def pinned_table(table: Table) -> None:
    invalidation_columns(table)
    for folios in '', '-4k':
        for metric in 'call', 'settled':
            table.compare(metric, 'pinned' + folios, 'unpinned' + folios)
    table.chart('call')
    table.note(f'The file is {iec(table.config["pinned"])}, all resident.')


@SUITE.experiment('pinned', 'truncate -s 0 of a pinned file',
                  'pinned unpinned pinned-4k unpinned-4k', pinned_table,
                  seconds=lambda config: 0.3 + 0.3 * config['pinned'] / GIB)
def pinned(trial: Trial) -> None:
    size, pin = trial.config['pinned'], trial.row.startswith('pinned')
    # Pins may take half of the cache.
    mount = mount_row(trial, 'trim' if trial.row.endswith('-4k') else 'pagefs',
                      f'cache_size={2 * size + 64 * MIB}')
    file = mount.create('file', size)
    trial.run('pagefsctl', 'pin' if pin else 'warm', file)
    mount.rehearse('truncate', '-s', 0)
    counts = mount.count()
    expect('resident pages', counts['resident'], '>=', size // PAGE)
    expect('pinned pages', mount.counters()['pinned_pages'], '==',
           counts['resident'] if pin else 0)
    mount.check_size(size, file)
    trial.record_all(counts | mount.time_call('truncate', '-s', 0, file))
    mount.check_size(0, file)
    mount.check_dropped()


def shadow_cost_table(table: Table) -> None:
    table.column('shadow', 'shadow pages', 'count')
    table.column('entries', 'entries', 'count')
    table.column('nodes', 'tree nodes', 'count')
    table.column('grown', 'growth in RSS', 'bytes')
    table.column('per_page', 'bytes per page', 'plain')
    table.note(f'The file is {iec(table.config["shadows"])}. RSS grows in '
               'steps of 2 MiB.')


def anonymous_memory(pid: int | None) -> int:
    rollup = Path(f'/proc/{pid}/smaps_rollup').read_text()
    return int(re.findall(r'Anonymous: +(\d+)', rollup)[0]) * 1024


@SUITE.experiment('shadow-cost', "the daemon's memory for each shadow",
                  'pagefs trim limited', shadow_cost_table,
                  seconds=lambda config: fill_seconds(config['shadows']))
def shadow_cost(trial: Trial) -> None:
    size, limited = trial.config['shadows'], trial.row == 'limited'
    mount = (mount_huge(trial, 'trim', 'shadow_limit=4M') if limited
             else mount_huge(trial, trial.row))
    # Touches all of the pool first, so that what grows is the tree.
    mount.make_shadows('first', 128 * MIB)
    before = anonymous_memory(mount.daemon)
    mount.make_shadows('file', size)
    grown = anonymous_memory(mount.daemon) - before
    trial.record_all(mount.check_cached(0 if limited else size))
    if not limited:
        trial.record('per_page', grown / (size / PAGE))
    trial.record_all({'grown': grown, 'nodes': mount.counters()['tree_nodes']})


def open_cost_table(table: Table) -> None:
    for metric, heading in (('open', 'open'), ('cycle', 'open and close'),
                            ('read-cycle', 'open, read and close')):
        table.column(metric, heading, 'ns')
        table.compare(metric, 'markers', 'nomarkers')
    table.chart('cycle')
    table.note(f'The file is {iec(table.config["opened"])}, all resident.')


@SUITE.experiment('open-cost', 'open and close of a large cached file',
                  'markers nomarkers floor', open_cost_table,
                  seconds=lambda config: 0.3 + config['opens'] / 7000)
def open_cost(trial: Trial) -> None:
    size = trial.config['opened']
    options = ['nomarkers'] if trial.row == 'nomarkers' else []
    mount = mount_row(trial, 'floor' if trial.row == 'floor' else 'pagefs',
                      f'cache_size={2 * size + 64 * MIB}', *options)
    file = mount.create('file', size)
    if mount.cache:
        trial.run('pagefsctl', 'warm', file)
    trial.record_all(mount.check_cached(size))
    trial.record_all(mount.time('reopen', file, trial.config['opens']))
    if left := mount.count():
        expect('resident pages left', left['resident'], '>=', size // PAGE)
