# SPDX-License-Identifier: MIT
"""Small files on a slow source: sshfs over a pipe that delays each request."""

import os
import shlex
import time
from pathlib import Path

from harness.catalog import Setting, Suite
from harness.mounts import Mount, mount_pagefs, serve
from harness.table import Table
from harness.trial import Failed, Trial, expect

from .fio import PATTERN

SUITE = Suite(
    'remote', packages='git openssh-sftp-server rclone sshfs', settings={
        'tree': Setting('2000', '2000', 'small files on the slow source'),
        'round_trip_us': Setting('2000', '2000', 'the delay of its pipe'),
    }, legend={
        'sshfs': 'the slow source itself, with its default caching',
        'trusting': 'pagefs -o revalidate=never',
        'trusting-kernel': 'the same, with kernel_cache=64M',
        'serial': 'cat of each file in turn, through pagefs',
        'warm': 'pagefsctl warm',
    })

SFTP_SERVER = '/usr/lib/openssh/sftp-server'
FILE_SIZE = 4096
OPTIONS = {'trusting': ['revalidate=never'],
           'trusting-kernel': ['revalidate=never', 'kernel_cache=64M']}
# Longer than the kernel keeps the names and attributes of a default mount.
REST_SECONDS = 1.5


def names(trial: Trial) -> list[str]:
    return [f'{i // 100}/{i % 100}' for i in range(trial.config['tree'])]


def make_tree(trial: Trial) -> None:
    for name in names(trial):
        path = trial.shared / 'remote' / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(name.encode().ljust(FILE_SIZE, PATTERN[:1]))
        # git rereads files that are as new as its index.
        os.utime(path, (1e9, 1e9))


def git(trial: Trial, tree: Path, *arguments: str) -> str:
    return trial.run('git', '-C', tree, '--no-optional-locks',
                     '-c', 'safe.directory=*', '-c', 'core.checkStat=minimal',
                     '-c', 'user.name=bench', '-c', 'user.email=bench@invalid',
                     *arguments)


def make_clone(trial: Trial) -> None:
    trial.need('git')
    make_tree(trial)
    for command in 'init', 'add .', 'commit -m tree', 'gc':
        git(trial, trial.shared / 'remote', *command.split())


def mount_remote(trial: Trial) -> Mount:
    trial.need(SFTP_SERVER)
    delay = shlex.quote(str(trial.config.build / 'bench/delay'))
    connect = trial.dir / 'connect'
    connect.write_text(f'#!/bin/sh\n{delay} {trial.config["round_trip_us"]} '
                       f'| {SFTP_SERVER}\n')
    connect.chmod(0o755)
    sshfs = serve(trial, 'sshfs', '-f', '-o', f'ssh_command={connect}',
                  f'localhost:{trial.shared / "remote"}', name='sshfs')
    if trial.row == 'sshfs':
        return sshfs
    if trial.row == 'rclone':
        return serve(trial, 'rclone', 'mount', '--config', '/dev/null',
                     '--cache-dir', trial.dir / 'rclone',
                     '--vfs-cache-mode', 'full', '--vfs-fast-fingerprint',
                     sshfs.dir)
    return mount_pagefs(trial, 'pagefs', sshfs.dir,
                        *OPTIONS.get(trial.row, []))


def read_tree(mount: Mount) -> float:
    """Returns the time that it took."""
    trial = mount.trial
    start = time.monotonic_ns()
    output = trial.run('cat', *names(trial), cwd=mount.dir)
    elapsed = time.monotonic_ns() - start
    expect('bytes read', len(output), '==', trial.config['tree'] * FILE_SIZE)
    return elapsed


def time_table(table: Table, *pairs: tuple[str, str]) -> None:
    table.column('time', 'time', 'ns')
    for above, below in pairs:
        table.compare('time', above, below)
    table.chart('time')
    table.note(f'There are {table.config["tree"]} files of 4 KiB, and a round '
               f'trip takes {table.config["round_trip_us"]} us.')


@SUITE.experiment(
    'remote-read', 'reading a tree that has been read before',
    'trusting trusting-kernel rclone pagefs sshfs',
    lambda table: time_table(
        table, ('trusting', 'rclone'), ('trusting-kernel', 'rclone'),
        ('pagefs', 'sshfs')),
    seconds=lambda config: config['tree'] / 70, prepare=make_tree)
def remote_read(trial: Trial) -> None:
    mount = mount_remote(trial)
    for _ in range(2):
        read_tree(mount)
    time.sleep(REST_SECONDS)
    trial.record('time', read_tree(mount))


@SUITE.experiment(
    'remote-warm', 'loading a tree that is in no cache', 'warm serial sshfs',
    lambda table: time_table(table, ('serial', 'warm'), ('sshfs', 'warm')),
    seconds=lambda config: config['tree'] / 150, prepare=make_tree)
def remote_warm(trial: Trial) -> None:
    mount = mount_remote(trial)
    if trial.row != 'warm':
        trial.record('time', read_tree(mount))
    else:
        start = time.monotonic_ns()
        trial.run('pagefsctl', 'warm', mount.dir)
        trial.record('time', time.monotonic_ns() - start)
    if mount.cache == 'pagefs':
        expect('pages resident', mount.counters()['resident_pages'], '==',
               trial.config['tree'])


@SUITE.experiment(
    'remote-git', 'git status of a clone, for the second time',
    'trusting pagefs sshfs',
    lambda table: time_table(table, ('trusting', 'sshfs'),
                             ('pagefs', 'sshfs')),
    seconds=lambda config: 2 + config['tree'] / 1000, prepare=make_clone)
def remote_git(trial: Trial) -> None:
    mount = mount_remote(trial)
    git(trial, mount.dir, 'status', '--porcelain')
    time.sleep(REST_SECONDS)
    start = time.monotonic_ns()
    changes = git(trial, mount.dir, 'status', '--porcelain')
    trial.record('time', time.monotonic_ns() - start)
    if changes:
        raise Failed(f'git sees changes: {changes[:200]}')
