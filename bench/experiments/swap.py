# SPDX-License-Identifier: MIT
"""Scratch mounts and their swap, and the 2011 thread's search."""

from harness.catalog import Setting, Suite
from harness.mounts import Mount, mount_pagefs, mount_row
from harness.table import Table
from harness.trial import Skipped, Trial, expect
from harness.units import GIB, MIB, PAGE, RAM, iec

from .fio import check_data, over_the_slower, rate_columns, run_fio
from .threads import invalidation_columns

SUITE = Suite('swap', packages='fio', settings={
    'swapoff': Setting('500M', '500M', 'the file to swap off; "large" is 10x'),
    'sample': Setting('10', '1', 'slow searches time one slot in this many'),
    'swapped': Setting('1G', '4G', 'the file that goes through swap'),
}, legend={
    'gang': 'a gang lookup for each swap slot, as Linux before 2011',
    'locate': 'xa_locate for each swap slot, as Linux after',
    'walk': 'one walk of the tree, as pagefs',
    'small': 'pagefs, with a file of the size that was searched',
    'large': 'the same, with ten times the data',
})


def mount_scratch(trial: Trial, cache: int = 64 * MIB) -> Mount:
    swap = trial.dir / 'swap'
    swap.mkdir()
    return mount_pagefs(trial, trial.row, None, f'cache_size={cache}',
                        'swap_dir=' + str(swap).replace(',', r'\,'))


def expect_swapped(mount: Mount, size: int) -> None:
    expect('pages in swap', mount.counters()['swapped_pages'], '==',
           size // PAGE)


def swap_out(mount: Mount, size: int) -> None:
    """Writes the file "data", and leaves all of it in swap."""
    run_fio(mount, 'fill', size, '--rw=write')
    mount.trial.run('pagefsctl', 'reclaim', mount.dir)
    expect_swapped(mount, size)
    mount.trial.record('swapped', size // PAGE)


def search_table(table: Table) -> None:
    table.column('entries', 'entries', 'count')
    table.column('search', 'search', 'ns')
    table.compare('search', 'gang', 'locate')
    table.compare('search', 'locate', 'walk')
    table.chart('search')
    table.note('For gang over locate, the 2011 thread measured 2.')
    if (sample := table.config['sample']) > 1:
        table.note(f'gang and locate are scaled up from one slot in {sample}; '
                   'sample=1 searches for all.')


@SUITE.experiment(
    'swap-search', "swapoff's search for every swap entry, with no I/O",
    'gang locate walk', search_table,
    seconds=lambda c: (c['swapoff'] / MIB) ** 2 / 12000 / c['sample'])
def swap_search(trial: Trial) -> None:
    pages, sample = trial.config['swapoff'] // PAGE, trial.config['sample']
    trial.record_output('swap-search', trial.row, pages, sample)


def swapoff_table(table: Table) -> None:
    table.column('swapped', 'swapped pages', 'count')
    table.column('command', 'swapoff', 'ns')
    table.column('cpu', 'daemon CPU', 'ns')
    table.compare('command', 'large', 'small')
    table.note('A ratio of 10 is linear.')


@SUITE.experiment('swapoff', 'pagefsctl swapoff of one file, into RAM',
                  'small large', swapoff_table,
                  seconds=lambda config: 1 + 20 * config['swapoff'] / GIB)
def swapoff(trial: Trial) -> None:
    size = trial.config['swapoff'] // MIB * MIB
    if trial.row == 'large':
        size *= 10
    if size >= RAM // 2:
        raise Skipped('it needs over half of RAM')
    mount = mount_scratch(trial, size * 5 // 4 + 64 * MIB)
    swap_out(mount, size)
    trial.record_all(
        mount.time('pagefsctl', 'swapoff', mount.dir, trial.dir / 'swap'))
    expect_swapped(mount, 0)
    check_data(mount.dir / 'data', size)


def truncate_table(table: Table) -> None:
    table.column('swapped', 'swapped pages', 'count')
    invalidation_columns(table)
    for metric in 'call', 'settled':
        table.compare(metric, 'batch', 'trim')
    table.chart('settled')


@SUITE.experiment('swap-truncate', 'truncate -s 0 of a file that is in swap',
                  'pagefs trim batch entry', truncate_table,
                  seconds=lambda config: 0.5 + 1.5 * config['swapped'] / GIB)
def swap_truncate(trial: Trial) -> None:
    mount = mount_scratch(trial)
    file = mount.dir / 'data'
    swap_out(mount, trial.config['swapped'])
    mount.rehearse('truncate', '-s', 0)
    mount.check_size(trial.config['swapped'], file)
    trial.record_all(mount.time_call('truncate', '-s', 0, file))
    mount.check_size(0, file)
    expect_swapped(mount, 0)


def io_table(table: Table) -> None:
    for name in 'write', 'read':
        rate_columns(table, name, name)
        over_the_slower(table, name)
        table.chart(name)
    table.note(f'The file is {iec(table.config["swapped"])}. The cache is 64 '
               'MiB, and is emptied, untimed, between the two.')


@SUITE.experiment('swap-io', 'a sequential write through swap, then a read',
                  'pagefs disk disk-1 floor', io_table,
                  seconds=lambda config: 1 + 2 * config['swapped'] / GIB)
def swap_io(trial: Trial) -> None:
    size, ours = trial.config['swapped'], trial.row == 'pagefs'
    mount = mount_scratch(trial) if ours else mount_row(trial, trial.row)
    run_fio(mount, 'write', size, '--rw=write')
    if ours:
        trial.run('pagefsctl', 'reclaim', mount.dir)
    run_fio(mount, 'read', size, '--readonly', '--rw=read')
    if ours:
        expect('pages swapped in', mount.counters()['swapins'], '>=',
               size // PAGE)
        check_data(mount.dir / 'data', size)
