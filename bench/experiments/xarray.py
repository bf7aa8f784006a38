# SPDX-License-Identifier: MIT
"""libxarray by itself: the threads' experiments, and against other maps."""

from harness.catalog import Setting, Suite
from harness.table import Table
from harness.trial import Skipped, Trial
from harness.units import RAM

SUITE = Suite('xarray', packages='libjudy-dev', mounts=False, settings={
    'few': Setting('1M', '1M', 'entries in a small map'),
    'many': Setting('16M', '16M', 'entries in a large map'),
}, legend={
    'per-entry': 'a new cursor for each entry, to load it and store NULL',
    'no-marks': 'saves nothing: each erase already writes that cache line',
    'per-batch': 'one cursor for each batch of 15',
    'one-load': 'no second load',
    'replace': 'the cursor steps through the batch and calls xas_replace',
    'cut': 'xa_trim, with its grace period and freeing',
    'leak': 'the old object is never freed',
    'defer': 'xa_defer_free',
    'synchronize': 'xa_synchronize, then free',
    'libxarray': 'this library; a row in -2 has two threads, on one map',
    'linux': "the kernel's XArray, from KERNEL_XARRAY, with our lock",
    'judy': 'JudyL, which has no locks: two writers share a mutex',
    'lfht': "liburcu's hash table, at its final size from the start",
})

UNITS = ('Times are per entry. Where the machine counts instructions, rows '
         'marked /insns give those.')

# What Jan Kara measured for all of trunc-bench, in ms.
THREAD_MS = {'per-entry': 1567, 'no-marks': 1484, 'per-batch': 1474,
             'one-load': 1468}


def ladder_table(table: Table) -> None:
    table.column('clear', 'per entry', 'ns')
    table.column('thread', "the thread's ms", 'plain')
    for row in 'per-batch', 'one-load', 'replace', 'cut':
        table.compare('clear', 'per-entry', row)
    table.chart('clear')
    table.note('The thread timed all of trunc-bench, which took 1431 ms '
               f'before the XArray. {UNITS}')


@SUITE.experiment(
    'xarray-ladder', "clearing shadows: the 2019 thread's fixes, one by one",
    'per-entry no-marks per-batch one-load replace cut', ladder_table,
    seconds=lambda config: config['many'] / 2e7)
def ladder(trial: Trial) -> None:
    if trial.row in THREAD_MS:
        trial.record('thread', THREAD_MS[trial.row])
    if trial.row != 'no-marks':
        trial.record_output(trial.config.build / 'bench/xarray/ladder',
                            trial.row, trial.config['many'])


def search_table(table: Table) -> None:
    table.column('gang', 'gang lookup', 'ns')
    table.column('locate', 'xa_locate', 'ns')
    table.column('full-walk', 'mark, full walk', 'ns')
    table.column('early-exit', 'early exit', 'ns')
    table.wrap()
    table.column('dense', 'bytes, dense', 'plain')
    table.column('sparse', 'bytes, sparse', 'plain')
    table.compare('locate', '64-slots', '1024-slots')
    for text, slow, fast in (
            ('gang lookup over xa_locate', 'gang', 'locate'),
            ('mark test, full walk over early exit', 'full-walk',
             'early-exit')):
        table.ratio(text, table.get('64-slots', slow),
                    table.get('64-slots', fast))
    table.note('The thread measured 1.8 for the width, and 2 for xa_locate. '
               f'The sparse tree has one index in 1024. {UNITS}')


@SUITE.experiment(
    'xarray-search', "the 2011 thread's search, node width and mark test",
    '64-slots 1024-slots', search_table,
    seconds=lambda config: 0.5 + config['many'] / 2e7)
def search(trial: Trial) -> None:
    program = 'bench/xarray/search-' + trial.row.removesuffix('-slots')
    trial.record_output(trial.config.build / program, trial.row,
                        trial.config['many'])


def replace_table(table: Table) -> None:
    table.column('replace', 'each', 'ns')
    table.compare('replace', 'defer', 'leak')
    table.compare('replace', 'synchronize', 'defer')
    table.note('Each allocates an object of 64 bytes and stores it over '
               'another. The time runs until all that will be freed is free.')


@SUITE.experiment(
    'xarray-replace', 'replacing objects, and freeing the old ones',
    'leak defer synchronize', replace_table,
    seconds=lambda config: config['few'] / 2e6)
def replace(trial: Trial) -> None:
    trial.record_output(trial.config.build / 'bench/xarray/replace',
                        trial.row, 4 * trial.config['few'])


def map_table(table: Table) -> None:
    for metrics in (('store', 'load', 'random', 'iterate'),
                    ('erase', 'batched', 'destroy', 'trim')):
        table.wrap()
        for metric in metrics:
            table.column(metric, metric, 'ns')
            table.compare(metric, 'linux', 'libxarray')
    table.column('bytes', 'bytes', 'plain')
    table.ratio("linux's batched erase over trim",
                table.get('linux', 'batched'), table.get('libxarray', 'trim'))
    table.note(UNITS)


def declare_map(name: str, summary: str, setting: str, stride: int) -> None:
    rows = 'libxarray libxarray-2 linux linux-2 judy judy-2'
    hashes = ' lfht lfht-2'
    # A large hash table misses the CPU's cache at each step, for minutes.
    large = setting == 'many'

    @SUITE.experiment(name, summary, rows if large else rows + hashes,
                      map_table, full_rows=hashes if large else '',
                      seconds=lambda c: c[setting] * (stride + 16) / 1e8)
    def compare_maps(trial: Trial) -> None:
        entries = trial.config[setting]
        if entries * (stride + 8) * 10 >= RAM // 2:
            raise Skipped('it needs over half of RAM')
        trial.record_output(trial.config.build / 'bench/xarray/peers',
                            trial.row, entries, stride,
                            2 if trial.row.endswith('-2') else 1)


declare_map('xarray-dense', 'a large map of consecutive keys', 'many', 1)
declare_map('xarray-sparse', 'a large map of every 7th key', 'many', 7)
declare_map('xarray-small', 'a small map of consecutive keys', 'few', 1)
declare_map('xarray-thin', 'a small map of every 61st key', 'few', 61)
declare_map('xarray-lone', 'a small map with one key to a leaf', 'few', 64)
