# SPDX-License-Identifier: MIT
"""Moving data with fio, counting the CPU that it takes, and checking it."""

import json
import os
from pathlib import Path

from harness.mounts import Mount
from harness.table import Table
from harness.trial import Failed, expect
from harness.units import MIB

# What fio's --buffer_pattern=0x790a writes.
PATTERN = b'y\n' * (MIB // 2)

ENGINES = {
    'disk': ['--ioengine=libaio', '--iodepth=8', '--direct=1'],
    'disk-1': ['--ioengine=psync', '--direct=1'],
}


def run_fio(mount: Mount, name: str, size: int, *options: str) -> None:
    """Runs one job on the file "data". fio gives the cache no advice.

    Records its rate as NAME, how busy the daemon was as NAME-daemon, and the
    CPU time of fio and the daemon together, per request, as NAME-cpu.
    """
    trial = mount.trial
    trial.need('fio')
    before = mount.daemon_cpu()
    output = trial.run(
        'fio', '--output-format=json', '--thread', '--group_reporting',
        '--clocksource=clock_gettime', '--disk_util=0', '--invalidate=0',
        '--fadvise_hint=0', '--buffer_pattern=0x790a', '--scramble_buffers=0',
        '--bs=1M', '--filename=data', f'--size={size}', f'--name={name}',
        *ENGINES.get(trial.row, ['--ioengine=psync', '--fallocate=none']),
        *options, cwd=mount.dir)
    daemon = mount.daemon_cpu() - before
    job = json.loads(output[output.index('{'):])['jobs'][0]
    moved = job['read'] if job['read']['io_bytes'] else job['write']
    expect('requests', moved['total_ios'], '>=', 1)
    caller = (job['usr_cpu'] + job['sys_cpu']) / 100 * job['job_runtime'] * 1e6
    trial.record(name, moved['bw_bytes'])
    trial.record(f'{name}-cpu', (caller + daemon) / moved['total_ios'])
    if mount.daemon:
        trial.record(f'{name}-daemon',
                     100 * daemon / (max(moved['runtime'], 1) * 1e6))


def rate_columns(table: Table, name: str, heading: str) -> None:
    """A grid for what run_fio() has recorded."""
    table.column(name, heading, 'bytes/s')
    table.column(f'{name}-daemon', 'daemon, of a core', 'percent')
    table.column(f'{name}-cpu', 'all CPU per request', 'ns')
    table.wrap()


def over_the_slower(table: Table, name: str) -> None:
    """pagefs can be no faster than the disk, nor than FUSE."""
    floor = table.get('floor', name)
    for row in 'disk', 'disk-1':
        if floor and (disk := table.get(row, name)):
            table.ratio(f'{name}: pagefs over the slower of {row} and floor',
                        table.get('pagefs', name),
                        min(disk, floor, key=lambda sample: sample.median))


def make_data(path: Path, size: int) -> None:
    """Writes the pattern, and leaves it on the disk and in no cache."""
    with open(path, 'wb') as file:
        for offset in range(0, size, MIB):
            file.write(PATTERN[:size - offset])
        file.flush()
        os.fsync(file)
    forget(path)


def forget(path: Path) -> None:
    with open(path, 'rb') as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def check_data(path: Path, size: int) -> None:
    with open(path, 'rb') as file:
        if any(file.read(MIB) != PATTERN[:size - offset]
               for offset in range(0, size, MIB)) or file.read(1):
            raise Failed(f'{path} has the wrong data')
