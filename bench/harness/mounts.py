# SPDX-License-Identifier: MIT
"""The filesystems that rows run on: mounting, filling, checking and timing."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Sequence

from .trial import (Failed, Process, Skipped, Trial, expect, figures,
                    read_back, uninterrupted)
from .units import GIB, PAGE

STRATEGIES = 'trim', 'batch', 'entry'
PATIENCE_SECONDS = 20

LEGEND = {
    'pagefs': 'pagefs with its default folios and strategy',
    'trim': 'pagefs with 4 KiB folios; cuts whole subtrees off',
    'batch': 'pagefs with 4 KiB folios; a walk per batch, as Linux since 2024',
    'entry': 'pagefs with 4 KiB folios; a walk per entry, as Linux before',
    'xfs': "the kernel's cache over XFS on a loop image; large folios",
    'kernel': "the kernel's cache over the source; large folios on XFS, ext4",
    'fuse': "the kernel's cache over a do-nothing FUSE daemon; 4 KiB folios",
    'floor': 'a do-nothing FUSE daemon with no cache, polling as pagefs does',
    'floor-ram': 'the floor, reading from as much RAM as the file takes',
    'disk': 'O_DIRECT in the source directory, 8 requests at a time',
    'disk-1': 'the same, one request at a time',
    'mergerfs': 'mergerfs -o cache.files=off',
    'rclone': "rclone mount --vfs-cache-mode full, under the kernel's cache",
}


@dataclass
class Mount:
    trial: Trial
    dir: Path
    cache: Literal['pagefs', 'kernel'] | None  # whose page cache is at work
    daemon: int | None = None
    source: Path | None = None  # where its data ends up

    def counters(self) -> dict[str, float]:
        return figures(self.trial.run('pagefsctl', 'stat', self.dir))

    def daemon_cpu(self) -> int:
        """Nanoseconds so far, of all its threads, polling included."""
        if not self.daemon:
            return 0
        # The clock that clock_getcpuclockid(3) names, which Python lacks.
        return time.clock_gettime_ns(~self.daemon << 3 | 2)

    def create(self, name: str, size: int) -> Path:
        """Makes a file of holes."""
        with open(self.dir / name, 'wb') as file:
            file.truncate(size)
        return self.dir / name

    def make_shadows(self, name: str, size: int) -> Path:
        """Makes a file of holes, read once and wholly evicted."""
        file = self.create(name, size)
        if self.cache == 'pagefs':
            self.trial.run('pagefsctl', 'warm', file)
            self.trial.run('pagefsctl', 'reclaim', self.dir)
        elif self.cache == 'kernel':
            self.trial.run('kcache', 'fill', file, 0)
        return file

    def count(self, *files: Path) -> dict[str, float]:
        """Resident and shadow pages; of the whole mount, on pagefs.

        Empty where nothing can count them, as before Linux 6.5.
        """
        if self.cache == 'pagefs':
            self.trial.run('pagefsctl', 'settle', self.dir)
            now = self.counters()
            return {'resident': now['resident_pages'],
                    'shadow': now['shadow_pages'],
                    'entries': now['resident_entries'] + now['shadow_entries']}
        if self.cache == 'kernel' and files:
            counts = self.trial.run('kcache', 'count', *files).split()
            return dict(zip(('resident', 'shadow'), map(float, counts)))
        return {}

    def check_cached(self, size: int, *files: Path) -> dict[str, float]:
        """Returns the counts, which must cover `size` bytes."""
        pages = size // PAGE
        if self.cache == 'kernel':
            # The kernel's shrinker may take a few shadows at any time.
            pages = pages * 9 // 10
        if counts := self.count(*files):
            expect('pages resident or shadow',
                   int(counts['resident'] + counts['shadow']), '>=', pages)
        return counts

    def check_dropped(self, *files: Path) -> None:
        expect('pages and shadows left', sum(self.count(*files).values()),
               '==', 0)

    def check_size(self, size: int, *files: Path) -> None:
        for file in files:
            for place in filter(None, (self.dir, self.source)):
                expect(f'the size of {place / file.name}',
                       (place / file.name).stat().st_size, '==', size)

    def rehearse(self, *command: object) -> None:
        """Runs it on an empty file, so that the timed run pays neither for
        loading the program nor for the daemon's first such request."""
        file = self.create('rehearsal', 0)
        self.trial.run(*command, file)
        file.unlink(missing_ok=True)

    def time(self, *command: object,
             options: Sequence[object] = ()) -> dict[str, float]:
        """Returns the times that tools/stopwatch.c describes."""
        if self.daemon:
            options = [*options, '--daemon', self.daemon]
        output = self.trial.run('stopwatch', *options, '--', *command,
                                cwd=self.dir)
        # trunc-bench prints a time of its own, which includes the settling.
        return figures('\n'.join(line for line in output.splitlines()
                                 if not line.endswith(' us')))

    def time_call(self, *command: object,
                  options: Sequence[object] = ()) -> dict[str, float]:
        """As time(), with the system call alone and the settled time."""
        preload = self.trial.config.build / 'bench/.libs/calltime.so'
        if self.cache == 'pagefs':
            options = [*options, '--mount', self.dir]
        return self.time(*command, options=[*options, '--preload', preload])


def quietly(*command: str | Path) -> bool:
    return not subprocess.run(command, stderr=subprocess.DEVNULL,
                              process_group=0).returncode


def stop_daemon(daemon: Process, path: Path) -> None:
    """Waits, so that the freeing of its memory is not in the next trial."""
    daemon.terminate()
    quietly('fusermount3', '-uz', path)
    try:
        daemon.wait(PATIENCE_SECONDS / 2)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
    # A daemon that was still starting may have mounted since.
    quietly('fusermount3', '-uz', path)


def serve(trial: Trial, program: str, *arguments: object,
          name: str = 'mount') -> Mount:
    """Starts a daemon that takes its mount point last."""
    path = trial.dir / name
    trial.need(program)
    path.mkdir()
    log = trial.cleanup.enter_context(open(trial.dir / f'{name}.log', 'a+b'))
    with uninterrupted():
        daemon = trial.start(program, *arguments, path, stderr=log,
                             daemon=True)
        trial.cleanup.callback(stop_daemon, daemon, path)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not path.is_mount():
        if daemon.poll() is not None or time.monotonic() > deadline:
            raise Failed(f'{program} did not mount: {read_back(log)}')
        time.sleep(0.005)
    return Mount(trial, path, None, daemon.pid)


def mount_pagefs(trial: Trial, row: str, source: Path | None,
                 *options: str) -> Mount:
    """A row that is no strategy gets the defaults. No source is scratch."""
    if row in STRATEGIES:
        options = ('max_folio=4k', 'shadow_limit=1G', f'truncate={row}',
                   *options)
    flags = [f'-o{option}' for option in options + trial.config.options]
    mount = serve(trial, 'pagefs', '-f', *flags, source or 'none')
    mount.cache, mount.source = 'pagefs', source
    return mount


def mount_xfs(trial: Trial) -> Mount:
    if os.geteuid():
        raise Skipped('a loop mount needs root')
    trial.need('mkfs.xfs')
    image, path = trial.dir / 'xfs.img', trial.dir / 'mount'
    path.mkdir()
    trial.run('truncate', '-s', GIB, image)
    trial.run('mkfs.xfs', '-q', image)
    trial.cleanup.callback(
        lambda: quietly('umount', path) or quietly('umount', '-l', path))
    with uninterrupted():
        if not quietly('mount', '-o', 'loop', image, path):
            raise Skipped('this machine cannot mount XFS on a loop device')
    return Mount(trial, path, 'kernel')


def source_of(trial: Trial) -> Path:
    """The directory that mount_row() will use, for filling beforehand."""
    (trial.dir / 'source').mkdir(exist_ok=True)
    return trial.dir / 'source'


def mount_row(trial: Trial, row: str, *pagefs_options: str) -> Mount:
    source = source_of(trial)
    match row:
        case 'pagefs' | 'trim' | 'batch' | 'entry':
            return mount_pagefs(trial, row, source, *pagefs_options)
        case 'xfs':
            return mount_xfs(trial)
        case 'kernel' | 'disk' | 'disk-1':
            return Mount(trial, source, 'kernel')
        case 'fuse':
            mount = serve(trial, 'nullfs', '--kernel-cache')
            mount.cache = 'kernel'
            return mount
        case 'floor':
            return serve(trial, 'nullfs')
        case 'floor-ram':
            return serve(trial, 'nullfs', '--memory', trial.config['hot'])
        case 'mergerfs':
            mount = serve(trial, 'mergerfs', '-f', '-o',
                          'cache.files=off,minfreespace=1M', source)
            mount.source = source
            return mount
        case 'rclone':
            return serve(trial, 'rclone', 'mount', '--config', '/dev/null',
                         '--cache-dir', trial.dir / 'rclone',
                         '--vfs-cache-mode', 'full', source)
    raise ValueError(f'no filesystem is called {row}')
