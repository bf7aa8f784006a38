# SPDX-License-Identifier: MIT
"""Throughput, beside the floor, the disk, the kernel's cache and two peers."""

import os
import re
import subprocess
import time

from harness.catalog import Setting, Suite
from harness.config import Config
from harness.mounts import Mount, mount_pagefs, mount_row, serve, source_of
from harness.table import Table
from harness.trial import Failed, Trial, expect
from harness.units import GIB, MIB, iec

from .fio import (PATTERN, check_data, forget, make_data, over_the_slower,
                  rate_columns, run_fio)

SUITE = Suite('io', packages='fio bonnie++ mergerfs rclone', settings={
    'hot': Setting('128M', '1G', 'the file that is read hot'),
    'hot_ms': Setting('700', '3000', 'milliseconds for each kind of hot read'),
    'stream': Setting('512M', '4G', 'the file that is read cold, or written'),
    'delay_us': Setting('2000', '2000', 'each operation on the slow source'),
    'names': Setting('5000', '50000', 'small files'),
    'idle': Setting('3', '30', 'seconds to watch an idle daemon'),
}, legend={
    'ahead': "the slow source with pagefs's 8 MiB in flight, by async I/O",
    'pagefs-128k': 'pagefs -o readahead=128k',
    'kernel-128k': "the slow source, with the kernel's readahead of 128 KiB",
    'uncached': 'the slow source, with no readahead',
    'kernel-cache': 'pagefs with a kernel_cache that holds the file',
    'local': 'pagefs over the disk, for its hot rate',
})

HOT_READS = {
    '1M-1': ('1 MiB', '--rw=read'),
    '1M-2': ('1 MiB, two jobs', '--rw=read', '--numjobs=2'),
    '4k-1': ('4 KiB random', '--rw=randread', '--bs=4k'),
    '4k-2': ('4 KiB, two jobs', '--rw=randread', '--bs=4k', '--numjobs=2'),
}
BONNIE_PHASES = {
    'create-sequential': 'create', 'delete-sequential': 'delete',
    'create-random': 'random create', 'delete-random': 'random delete',
}
STREAM_ROWS = 'pagefs disk disk-1 floor kernel mergerfs rclone'
NAME_ROWS = 'pagefs kernel mergerfs rclone'
CPU_NOTE = "CPU times include the daemon's polling."


def mount_with_data(trial: Trial, size: int) -> Mount:
    os.link(trial.shared / 'data', source_of(trial) / 'data')
    forget(trial.shared / 'data')
    if trial.row == 'kernel-cache':
        return mount_row(trial, 'pagefs', f'kernel_cache={size}',
                         f'cache_size={3 * size}')
    mount = mount_row(trial, trial.row)
    if trial.row.startswith('floor'):
        mount.create('data', size)
    return mount


def hot_read_table(table: Table) -> None:
    for name, (heading, *_) in HOT_READS.items():
        rate_columns(table, name, heading)
        for other in 'floor', 'floor-ram', 'kernel', 'mergerfs':
            table.compare(name, 'pagefs', other)
        table.compare(name, 'kernel-cache', 'kernel')
    table.chart('1M-1')
    table.chart('4k-1')
    table.note(f'The file is {iec(table.config["hot"])}. {CPU_NOTE}')


@SUITE.experiment(
    'hot-read', 'reads of a cached file',
    'pagefs kernel-cache floor floor-ram kernel mergerfs rclone',
    hot_read_table,
    seconds=lambda config: 1.5 + config['hot_ms'] / 250 + config['hot'] / GIB,
    prepare=lambda t: make_data(t.shared / 'data', t.config['hot']))
def hot_read(trial: Trial) -> None:
    size = trial.config['hot']
    mount = mount_with_data(trial, size)
    if not trial.row.startswith('floor'):
        # The second read is what fills a cache in the kernel.
        for _ in range(2):
            check_data(mount.dir / 'data', size)
    misses = mount.counters()['misses'] if mount.cache == 'pagefs' else None
    for name, (_, *options) in HOT_READS.items():
        run_fio(mount, name, size, '--readonly', '--norandommap',
                '--time_based', f'--runtime={trial.config["hot_ms"]}ms',
                *options)
    if misses is not None:
        expect('misses', mount.counters()['misses'], '==', misses)


def stream_seconds(config: Config) -> float:
    return 0.5 + 2 * config['stream'] / GIB


def stream_table(table: Table, name: str, heading: str) -> None:
    rate_columns(table, name, heading)
    over_the_slower(table, name)
    table.chart(name)
    table.note(f'The file is {iec(table.config["stream"])}, moved 1 MiB at a '
               f'time. {CPU_NOTE}')


@SUITE.experiment(
    'cold-read', 'a sequential read of a file that is in no cache',
    STREAM_ROWS, lambda table: stream_table(table, 'read', 'cold read'),
    seconds=stream_seconds,
    prepare=lambda t: make_data(t.shared / 'data', t.config['stream']))
def cold_read(trial: Trial) -> None:
    size = trial.config['stream']
    mount = mount_with_data(trial, size)
    cached = Mount(trial, trial.shared, 'kernel').count(trial.shared / 'data')
    expect("pages in the kernel's cache", cached.get('resident', 0), '==', 0)
    run_fio(mount, 'read', size, '--readonly', '--rw=read')
    if mount.cache == 'pagefs':
        expect('bytes read from the source',
               mount.counters()['source_read_bytes'], '>=', size)
        check_data(mount.dir / 'data', size)


def write_table(table: Table) -> None:
    stream_table(table, 'write', 'write and fsync')
    table.note("rclone's fsync reaches its own cache, not the source.")


@SUITE.experiment('write', 'a sequential write, and its fsync', STREAM_ROWS,
                  write_table, seconds=stream_seconds)
def write(trial: Trial) -> None:
    size = trial.config['stream']
    mount = mount_row(trial, trial.row)
    run_fio(mount, 'write', size, '--rw=write', '--end_fsync=1')
    mount.check_size(size, mount.dir / 'data')
    if mount.cache == 'pagefs':
        check_data(source_of(trial) / 'data', size)


def slow_source_table(table: Table) -> None:
    rate_columns(table, 'first', 'first read')
    rate_columns(table, 'rerun', 'rerun')
    table.compare('first', 'pagefs', 'ahead')
    table.compare('first', 'pagefs-128k', 'kernel-128k')
    table.compare('rerun', 'pagefs', 'local')
    table.chart('first')
    table.note(f'The file is {iec(table.config["stream"])}, and an operation '
               f'on the source takes {table.config["delay_us"]} us. The slow '
               'rows stop after a second. The requests of "ahead" are 1 MiB. '
               f"The source's own CPU is not counted. {CPU_NOTE}")


@SUITE.experiment(
    'slow-source', 'sequential 128 KiB reads from a slow source',
    'pagefs ahead pagefs-128k kernel-128k uncached local', slow_source_table,
    seconds=lambda config: 1 + config['stream'] / GIB)
def slow_source(trial: Trial) -> None:
    row, size = trial.row, trial.config['stream']
    reads = '--readonly', '--rw=read', '--bs=128k'
    if row == 'local':
        mount = Mount(trial, source_of(trial), 'kernel')
    else:
        cache = ['--kernel-cache'] if row == 'kernel-128k' else []
        mount = serve(trial, 'nullfs', '--delay', trial.config['delay_us'],
                      *cache, name='slow')
        mount.daemon = None
    mount.create('data', size)
    if row == 'ahead':
        run_fio(mount, 'first', size, *reads, '--bs=1M', '--ioengine=libaio',
                '--iodepth=8', '--direct=1')
    elif row in ('pagefs', 'local'):
        mount = mount_pagefs(trial, row, mount.dir)
        if row == 'local':
            trial.run('pagefsctl', 'warm', mount.dir / 'data')
        else:
            run_fio(mount, 'first', size, *reads)
        run_fio(mount, 'rerun', size, *reads)
        expect('bytes read from the source',
               mount.counters()['source_read_bytes'], '<=', size * 1.1)
    else:
        if row == 'pagefs-128k':
            mount = mount_pagefs(trial, row, mount.dir, 'readahead=128k')
        run_fio(mount, 'first', size, *reads, '--runtime=1')


class Phase:
    """Times work on many files, from the moment that it is made."""

    def __init__(self, mount: Mount, name: str) -> None:
        self.mount, self.name = mount, name
        self.cpu, self.start = mount.daemon_cpu(), time.monotonic()

    def end(self, files: int) -> None:
        trial = self.mount.trial
        trial.record(self.name, files / (time.monotonic() - self.start))
        if self.mount.daemon:
            trial.record(f'{self.name}-cpu',
                         (self.mount.daemon_cpu() - self.cpu) / files)


def phases_table(table: Table, phases: dict[str, str]) -> None:
    for name, heading in phases.items():
        table.column(name, heading, '/s')
        for peer in 'mergerfs', 'rclone':
            table.compare(name, 'pagefs', peer)
    table.wrap()
    for name, heading in phases.items():
        table.column(f'{name}-cpu', f'{heading} CPU', 'ns')
    table.chart(next(iter(phases)))
    table.note(f'There are {table.config["names"]} files. CPU is the '
               "daemon's for each file, polling included.")


def make_archive(trial: Trial) -> None:
    """Files of 2 KiB, a hundred to a directory."""
    for i in range(trial.config['names']):
        directory = trial.dir / 'tree' / str(i // 100)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(i % 100)).write_bytes(PATTERN[:2048])
    trial.run('tar', '-C', trial.dir, '-cf', trial.shared / 'tree.tar', 'tree')


@SUITE.experiment(
    'small-files', 'untar, find and rm -r of small files', NAME_ROWS,
    lambda table: phases_table(table, {
        'untar': 'untar', 'find': 'find', 'find-size': 'find -size',
        'rm': 'rm -r'}),
    seconds=lambda config: 0.3 + config['names'] / 1200, prepare=make_archive)
def small_files(trial: Trial) -> None:
    files = trial.config['names']
    mount = mount_row(trial, trial.row)
    tree = mount.dir / 'tree'
    for name, *command in (
            ('untar', 'tar', '-C', mount.dir, '--no-same-owner', '-xf',
             trial.shared / 'tree.tar'),
            ('find', 'find', tree, '-type', 'f'),
            ('find-size', 'find', tree, '-type', 'f', '-size', '2048c'),
            ('rm', 'rm', '-r', tree)):
        phase = Phase(mount, str(name))
        output = trial.run(*command)
        phase.end(files)
        if command[0] == 'find':
            expect('files found', len(output.splitlines()), '==', files)
    if tree.exists():
        raise Failed('the tree is still there')


@SUITE.experiment('churn', 'making small files, and removing them', NAME_ROWS,
                  lambda table: phases_table(table, {'churn': 'files'}),
                  seconds=lambda config: 0.3 + config['names'] / 4000,
                  runs=lambda config: 7)
def churn(trial: Trial) -> None:
    mount = mount_row(trial, trial.row)
    phase = Phase(mount, 'churn')
    trial.run('churn', mount.dir, trial.config['names'])
    phase.end(trial.config['names'])
    if any(mount.dir.iterdir()):
        raise Failed('files are left')


@SUITE.experiment('bonnie', "bonnie++'s create and delete", NAME_ROWS,
                  lambda table: phases_table(table, BONNIE_PHASES),
                  seconds=lambda config: 0.3 + config['names'] / 800)
def bonnie(trial: Trial) -> None:
    """bonnie++ gives no rate for a phase under half a second, so this times
    each by its messages: "Create files in random order...done."."""
    kibi = -(-trial.config['names'] // 1024)
    trial.need('bonnie++')
    mount = mount_row(trial, trial.row)
    process = trial.start('bonnie++', '-d', mount.dir, '-s', 0, '-n', kibi,
                          '-u', f'{os.geteuid()}:{os.getegid()}',
                          stderr=subprocess.PIPE)
    assert process.stderr
    said, phase = '', None
    with process.stderr:
        while chunk := os.read(process.stderr.fileno(), 4096):
            said += chunk.decode(errors='replace')
            while match := re.search(r'(\w+) files in (\w+) order|done', said):
                said = said[match.end():]
                if match[1]:
                    phase = Phase(mount, f'{match[1].lower()}-{match[2]}')
                elif phase:
                    phase.end(kibi * 1024)
    if process.wait() or any(mount.dir.iterdir()):
        raise Failed(f'bonnie++ failed, or left files behind: {said}')


def idle_table(table: Table) -> None:
    table.column('command', 'watched', 'ns')
    table.column('cpu', 'daemon CPU', 'ns')
    table.column('share', 'of a core', 'percent')


@SUITE.experiment(
    'idle', 'the CPU of a daemon that has been used, and is left alone',
    'pagefs', idle_table, seconds=lambda config: 0.3 + config['idle'])
def idle(trial: Trial) -> None:
    mount = mount_row(trial, trial.row)
    (mount.dir / 'data').write_bytes(PATTERN * 16)
    check_data(mount.dir / 'data', 16 * MIB)
    times = mount.time('sleep', trial.config['idle'])
    trial.record_all(times | {'share': 100 * times['cpu'] / times['command']})
