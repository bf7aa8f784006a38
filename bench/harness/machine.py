# SPDX-License-Identifier: MIT
"""Gets the machine ready for a plan, and describes it."""

import os
import shutil
import stat
import subprocess
import sys

from .arguments import Plan, die
from .config import TOP
from .units import RAM, iec

BUILD = '''source "$1/build-aux/packages.sh" &&
    need_packages "${build_packages[@]}" "${@:2}" && build_tree bench'''


def check_fuse_device() -> None:
    if not os.path.exists('/dev/fuse'):
        die("/dev/fuse is missing; as root, run 'modprobe fuse', or start the "
            "container with '--device /dev/fuse --cap-add SYS_ADMIN'")
    try:
        os.close(os.open('/dev/fuse', os.O_RDWR))
    except OSError:
        die('you may not open /dev/fuse; run this as root, or have root run '
            "'chmod 666 /dev/fuse'")


def check_fusermount() -> None:
    path = shutil.which('fusermount3')
    if not path:
        die('fusermount3 is missing; install the package fuse3')
    if os.geteuid() and not os.stat(path).st_mode & stat.S_ISUID:
        die(f'{path} is not setuid; run this as root, or have root run '
            f"'chmod u+s {path}'")


def prepare(plan: Plan) -> None:
    """Refuses a machine that cannot mount before the long build."""
    suites = [job.experiment.suite for job in plan.jobs]
    mounts = any(suite.mounts for suite in suites)
    packages = {name for suite in suites for name in suite.packages.split()}
    if mounts:
        check_fuse_device()
    if not plan.prebuilt and subprocess.call(
            ['bash', '-c', BUILD, 'bench/run', str(TOP), 'gnuplot-nox',
             *sorted(packages)]):
        sys.exit(1)
    if mounts:
        check_fusermount()


def facts(plan: Plan) -> dict[str, object]:
    return {
        'kernel': os.uname().release,
        'cpus': len(os.sched_getaffinity(0)),
        'ram': RAM,
        'pagefs_options': ','.join(plan.config.options),
        'daemon': str(plan.config.daemon or plan.config.build),
        'filesystem': subprocess.check_output(
            ['findmnt', '-fno', 'FSTYPE', '-T', plan.work], text=True).strip(),
    }


def describe(plan: Plan) -> list[str]:
    about = facts(plan)
    lines = [f'Linux {about["kernel"]}, {about["cpus"]} CPUs, {iec(RAM)} of '
             f'RAM, files on {about["filesystem"]}.']
    if plan.tables:
        lines.append('A figure is the median of the runs; +- is half their '
                     'range.')
    if plan.config.options:
        lines.append('Every pagefs mount also has '
                     f'-o {about["pagefs_options"]}.')
    if plan.config.daemon:
        lines.append(f'pagefs is from {plan.config.daemon}.')
    return lines
