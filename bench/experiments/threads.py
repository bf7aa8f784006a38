# SPDX-License-Identifier: MIT
"""The experiments of the 2019 and 2024 threads, and time against size."""

import time
from pathlib import Path

from harness.catalog import Setting, Suite
from harness.config import Config
from harness.mounts import Mount, mount_row
from harness.table import Table
from harness.trial import Failed, Trial, expect
from harness.units import GIB, MIB, PAGE, RAM, iec

from . import headline

SUITE = Suite('threads', packages='xfsprogs', settings={
    'files': Setting('6', str(-(-2 * RAM // GIB)),
                     "trunc-bench's files, of 1 GiB each"),
    'resident_files': Setting('2', str(max(2, round(RAM / 4 / GIB))),
                              'the same, when all are resident'),
    'huge': Setting('16G', '200G', 'the one huge file of shadows'),
    'advised': Setting('8G', '200G', 'that of fadvise; huge= sets it too'),
}, legend={
    'xfs-ram': 'XFS again, left to fill RAM',
    'fuse-ram': "the kernel's cache over FUSE again, left to fill RAM",
    'empty': 'trim again, on a file that is empty already',
    'run': "trim again, with xfs_io under 'pagefsctl run'",
    'plain': 'the same as trim',
})

HEADLINE = 'pagefs xfs trim batch entry'
ROWS = 'pagefs trim batch entry xfs kernel fuse floor'

# Both pagefs and nullfs let the kernel keep a name for one second.
NAME_TIMEOUT = 1.05


def fill_seconds(size: int) -> float:
    return 0.3 + 0.12 * size / GIB


def huge_seconds(config: Config) -> float:
    return fill_seconds(config['huge'])


def huge_runs(config: Config) -> int:
    return 3 if config['huge'] <= 64 * GIB else 1


def invalidation_columns(table: Table) -> None:
    table.column('resident', 'resident', 'count')
    table.column('shadow', 'shadow', 'count')
    table.column('entries', 'entries', 'count')
    table.wrap()
    table.column('call', 'return', 'ns')
    table.column('settled', 'settled', 'ns')
    table.column('cpu', 'daemon CPU', 'ns')
    table.column('command', 'whole command', 'ns')


def fill_files(mount: Mount, count: int, resident: int) -> list[Path]:
    """Leaves the cache as stage 1 would, without copying the data out."""
    trial = mount.trial
    if trial.row.endswith('-ram') or (mount.cache == 'pagefs'
                                      and trial.config.trunc_bench):
        trial.run(trial.config.trunc_bench or 'trunc-bench', 'f', count, 1,
                  cwd=mount.dir)
        return [mount.dir / f'f{i}' for i in range(count)]
    files = [mount.create(f'f{i}', GIB) for i in range(count)]
    if mount.cache == 'pagefs':
        # In turn, as stage 1 reads them. One warm would interleave them.
        for file in files:
            trial.run('pagefsctl', 'warm', file)
    elif mount.cache == 'kernel':
        # The last files stay, since some machines reclaim idle pages.
        for i, file in enumerate(files):
            later = (count - 1 - i) * GIB
            trial.run('kcache', 'fill', file, max(0, resident - later))
    return files


def run_trunc_bench(trial: Trial, count: int, resident: int) -> None:
    # A cache that is to keep everything needs room above its watermarks.
    cache = resident + (resident // 8 if resident == count * GIB else 0)
    mount = mount_row(trial, trial.row.removesuffix('-ram'),
                      f'cache_size={cache}')
    files = fill_files(mount, count, resident)
    mount.check_size(GIB, *files)
    # Short of memory, the kernel drops many of its shadows too.
    unbounded = trial.row.endswith('-ram')
    counts = mount.check_cached(count * GIB // (1 + unbounded), *files)
    if counts and mount.cache == 'pagefs':
        expect('resident pages', counts['resident'], '>=',
               0.9 * resident / PAGE)
    if mount.daemon:
        # Names time out, as they would during a stage 1 of any length.
        time.sleep(NAME_TIMEOUT)
    # The original has room for only a short name, so this one is relative.
    times = mount.time_call(trial.config.trunc_bench or 'trunc-bench',
                            'f', count, 2, options=['--calls', count])
    trial.record_all(counts | times)
    mount.check_size(0, *files)
    mount.check_dropped(*files)


def trunc_bench_table(table: Table, count: int, resident: int) -> None:
    invalidation_columns(table)
    for metric in 'call', 'settled':
        for other in 'xfs', 'kernel', 'xfs-ram':
            table.compare(metric, other, 'pagefs')
        for other in 'xfs', 'kernel', 'fuse', 'fuse-ram', 'batch', 'entry':
            table.compare(metric, other, 'trim')
    table.compare('call', 'pagefs', 'floor')
    table.compare('call', 'trim', 'floor')
    table.chart('settled')
    which = 'the original' if table.config.trunc_bench else 'our own'
    table.note(f'{count} files, with {iec(resident)} resident. trunc-bench is '
               f'{which}. Resident and shadow are pages. The kernel hands '
               'freed pages back to the system; pagefs keeps them in its '
               'pool.')
    if warning := headline.unequal_residency(table.results, table.experiment):
        table.note(warning)


def an_eighth(config: Config) -> tuple[int, int]:
    """An eighth is what the default cache holds of files twice RAM."""
    count = config['files']
    return count, min(count * GIB // 8, RAM // 4) // MIB * MIB


def everything(config: Config) -> tuple[int, int]:
    return config['resident_files'], config['resident_files'] * GIB


@SUITE.experiment(
    'trunc-bench', 'truncate many 1 GiB files that were read once', ROWS,
    lambda table: trunc_bench_table(table, *an_eighth(table.config)),
    seconds=lambda config: 1 + fill_seconds(config['files'] * GIB),
    full_rows='xfs-ram fuse-ram', headline=HEADLINE + ' floor')
def trunc_bench(trial: Trial) -> None:
    run_trunc_bench(trial, *an_eighth(trial.config))


@SUITE.experiment(
    'all-resident', 'trunc-bench again, with every page resident', ROWS,
    lambda table: trunc_bench_table(table, *everything(table.config)),
    seconds=lambda config: 1 + 0.25 * config['resident_files'],
    headline='pagefs xfs trim floor')
def all_resident(trial: Trial) -> None:
    run_trunc_bench(trial, *everything(trial.config))


def mount_huge(trial: Trial, row: str, *options: str) -> Mount:
    """A small cache fills fastest, and is empty when the clock starts."""
    return mount_row(trial, row, 'cache_size=64M', 'shadow_limit=1G', *options)


def drop_shadows(mount: Mount, size: int, *command: object,
                 options: tuple[str, ...] = ()) -> dict[str, float]:
    """Times a command that takes a file last, and drops all of its cache."""
    file = mount.make_shadows('huge', size)
    mount.rehearse(*command)
    counts = mount.check_cached(size, file)
    mount.check_size(size, file)
    times = mount.time_call(*command, file, options=options)
    mount.check_dropped(*filter(Path.exists, [file]))
    if counts.get('entries'):
        times['per_entry'] = times['settled'] / counts['entries']
    return counts | times


def huge_table(table: Table, setting: str = 'huge') -> None:
    table.column('per_entry', 'ns per entry, settled', 'plain')
    invalidation_columns(table)
    for metric in 'call', 'settled':
        for other in 'xfs', 'kernel':
            table.compare(metric, other, 'pagefs')
        for other in 'batch', 'entry', 'fuse':
            table.compare(metric, other, 'trim')
    table.compare('command', 'batch', 'trim')
    table.compare('cpu', 'batch', 'trim')
    table.compare('settled', 'batch', 'entry')
    table.compare('call', 'trim', 'empty')
    table.chart('settled')
    table.note(f'The file is {iec(table.config[setting])}. Return is the '
               'system call alone, and settled counts from its start. For '
               'batch over entry, the 2024 thread measured 0.82.')


def truncate_shadows(mount: Mount, size: int) -> dict[str, float]:
    figures = drop_shadows(mount, size, 'truncate', '-s', 0)
    mount.check_size(0, mount.dir / 'huge')
    return figures


@SUITE.experiment(
    'truncate', 'truncate -s 0 of one huge file of shadows', ROWS + ' empty',
    huge_table, seconds=huge_seconds, runs=huge_runs, headline=HEADLINE)
def truncate(trial: Trial) -> None:
    empty = trial.row == 'empty'
    mount = mount_huge(trial, 'trim' if empty else trial.row)
    trial.record_all(
        truncate_shadows(mount, 0 if empty else trial.config['huge']))


def curve_table(table: Table) -> None:
    sizes = headline.smaller_sizes(table.config)
    for metric, heading in ('call', 'return'), ('settled', 'settled'):
        for size in sizes:
            table.column(f'{metric}@{size}', f'{heading}, {iec(size)}', 'ns')
        table.wrap()
    if curve := headline.curve(table.results, table.config):
        table.plots.append(curve)
    table.note(f'The point at {iec(table.config["huge"])} is the experiment '
               '"truncate".')


@SUITE.experiment(
    'curve', 'the same at smaller sizes: time against file size',
    'pagefs trim batch entry xfs', curve_table, full_rows='kernel',
    seconds=lambda config: sum(map(fill_seconds,
                                   headline.smaller_sizes(config))),
    headline='xfs trim batch entry', needs='truncate')
def curve(trial: Trial) -> None:
    for size in headline.smaller_sizes(trial.config):
        # Each size has a fresh mount, as the largest has.
        with Trial(trial.config, trial.row, trial.dir) as point:
            figures = truncate_shadows(mount_huge(point, trial.row), size)
        trial.record_all({f'{metric}@{size}': value
                          for metric, value in figures.items()})


def fadvise_table(table: Table) -> None:
    huge_table(table, 'advised')
    table.note('xfs_io has no wrapper. pagefs learns of the advice at close, '
               'so in every row return is the fadvise and the close.')
    if headline.drops_after_close(table.results):
        table.ratios = [ratio for ratio in table.ratios
                        if ratio[0].startswith(('settled', 'daemon'))]
        table.note(headline.LATE_DROP)


@SUITE.experiment(
    'fadvise', "xfs_io -c 'fadvise -d 0 SIZE' of such a file", ROWS + ' run',
    fadvise_table, seconds=lambda config: fill_seconds(config['advised']),
    runs=huge_runs, headline=HEADLINE, full_rows='plain')
def fadvise(trial: Trial) -> None:
    size = trial.config['advised']
    trial.need('xfs_io')
    wrapper = ['pagefsctl', 'run', '--'] if trial.row == 'run' else []
    mount = mount_huge(
        trial, 'trim' if trial.row in ('run', 'plain') else trial.row)
    trial.record_all(drop_shadows(
        mount, size, *wrapper, 'xfs_io', '-c', f'fadvise -d 0 {size}',
        options=('--through-close', '--until-empty')))
    mount.check_size(size, mount.dir / 'huge')
    if mount.cache == 'pagefs' and not wrapper:
        expect('drops after a plain fadvise',
               mount.counters()['marker_drops'], '==', 1)


@SUITE.experiment('rm', 'rm of the huge file', ROWS, huge_table,
                  seconds=huge_seconds, runs=huge_runs)
def rm(trial: Trial) -> None:
    mount = mount_huge(trial, trial.row)
    trial.record_all(drop_shadows(mount, trial.config['huge'], 'rm',
                                  options=('--until-empty',)))
    if any((place / 'huge').exists()
           for place in (mount.dir, mount.source) if place):
        raise Failed('the file is still there')
