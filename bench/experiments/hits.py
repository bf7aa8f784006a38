# SPDX-License-Identifier: MIT
"""Hit ratios of block traces, replayed through the real cache.

The traces are not ours to ship. Their directory also holds hit-ratios.tsv,
whose lines give a trace, a cache size and other policies' results, and may
hold credit.txt, which is printed under each table.
"""

import csv
import statistics
from pathlib import Path
from typing import Iterator

from harness import patterns
from harness.catalog import Suite
from harness.table import Table
from harness.trial import Failed, Skipped, Trial, figures
from harness.units import GIB

SUITE = Suite('hits', packages='zstd', mounts=False, legend={
    'after-read': 'zipf-4k after one read of the file, leaving large folios',
})

AMPLE = '--shadow-limit', GIB
PEERS = {'lru': 'LRU', 'arc': 'ARC', 's3fifo': 'S3-FIFO', 'lirs': 'LIRS',
         'opt': 'OPT'}
# Our lru and s3fifo have a suffix, to tell them from the peers of those names.
POLICIES = 'lru-ours s3fifo-ours classic classic-default tuned tuned-default'
SYNTHETIC_PAGES = 65536
PATTERNS = 200
PATTERN_CACHE = 2048

TUNING_CREDIT = (
    'OLTP, P3 and P6 are from Megiddo and Modha, "ARC: A Self-Tuning, Low '
    'Overhead Replacement Cache", FAST 2003. The others are from Jiang and '
    "Zhang's LIRS paper, SIGMETRICS 2002, by way of Caffeine's simulator. "
    'policy=tuned was fitted to these traces, so they flatter it.')


def workloads(trial: Trial) -> list[tuple[str, int, dict[str, float]]]:
    """Each line's trace, cache size in pages, and peers' hit ratios."""
    path = trial.config.traces / 'hit-ratios.tsv'
    if not path.exists():
        raise Skipped(f"there is no '{path}'; see --traces")
    try:
        heading, *lines = csv.reader(path.read_text().splitlines(),
                                     delimiter='\t')
        return [(line[0], int(line[1]),
                 {name: float(value) for name, value in zip(heading, line)
                  if name in PEERS}) for line in lines if line]
    except (ValueError, IndexError) as error:
        raise Failed(f'{path} is malformed: {error}') from error


def unpack(trial: Trial, name: str) -> Path:
    plain = trial.dir / 'trace'
    for suffix, program in ('.lis.zst', 'zstd'), ('.trace.gz', 'gzip'):
        packed = trial.config.traces / (name + suffix)
        if packed.exists():
            with open(plain, 'wb') as file:
                if trial.start(program, '-dc', packed, stdout=file).wait():
                    raise Failed(f'cannot unpack {packed}')
            return plain
    raise Skipped(f"there is no trace {name} in '{trial.config.traces}'")


def synthetic(trial: Trial, shape: str, blocks: int, first: str = '') -> Path:
    """Random aligned reads, by Park and Miller's generator."""
    def requests() -> Iterator[str]:
        places, seed = SYNTHETIC_PAGES // blocks, 1
        for _ in range(8 * places):
            seed = seed * 48271 % 2147483647
            x = seed / 2147483647
            rank = int(places ** x if shape == 'zipf' else places * x)
            yield f'{rank * 40503 % places * blocks} {blocks}\n'

    (trial.dir / 'trace').write_text(first + ''.join(requests()))
    return trial.dir / 'trace'


def replay(trial: Trial, trace: Path, pages: int,
           *options: object) -> dict[str, float]:
    with open(trace, 'rb') as file:
        return figures(trial.run('replay', *options, pages, stdin=file))


def record_means(trial: Trial) -> None:
    for metric in dict.fromkeys(metric for _, metric, _ in trial.recorded):
        trial.record(metric, statistics.mean(
            value for _, name, value in trial.recorded if name == metric),
            'mean')


def replay_all(trial: Trial, scanned_caches: int) -> None:
    policy, _, variant = trial.row.partition('-')
    for name, pages, peers in workloads(trial):
        row = f'{name}/{pages}'
        if trial.row == 'published':
            trial.record_all(peers, row)
        else:
            trial.record(trial.row, replay(
                trial, unpack(trial, name), pages, '--policy', policy,
                '--scan', scanned_caches * pages,
                *(() if variant == 'default' else AMPLE))['hits'], row)
    record_means(trial)


def credit(table: Table) -> None:
    path = table.config.traces / 'credit.txt'
    if path.exists():
        table.note(path.read_text(errors='replace'))
    elif any(row.startswith(('OLTP', 'P3/', 'P6/')) for row in table.rows):
        table.note(TUNING_CREDIT)


def policy_table(table: Table) -> None:
    for metric, heading in PEERS.items():
        table.column(metric, heading, 'plain')
    for metric in POLICIES.split():
        heading = metric.removesuffix('-ours').replace('-default', ' 2%')
        table.column(metric, heading, 'plain')
    table.chart('tuned')
    table.note('Percentages, for TRACE/CACHE-PAGES at max_folio=4k and '
               'readahead=0. Shadows are ample, but for "2%", the default '
               'shadow_limit. Columns in capitals are from hit-ratios.tsv.')
    credit(table)


@SUITE.experiment('hits-cold', 'hit ratios from a cold cache, beside peers',
                  'published ' + POLICIES, policy_table,
                  seconds=lambda config: 30, deterministic=True)
def cold(trial: Trial) -> None:
    replay_all(trial, scanned_caches=0)


@SUITE.experiment('hits-scanned', 'hit ratios after a scan of twice the cache',
                  POLICIES, policy_table, seconds=lambda config: 35,
                  deterministic=True)
def scanned(trial: Trial) -> None:
    replay_all(trial, scanned_caches=2)


def predicted_table(table: Table) -> None:
    table.column('hits', 'hits', 'plain')
    table.column('measured', 'at twice', 'plain')
    table.column('predicted', 'predicted', 'plain')
    table.column('predicted-default', 'predicted 2%', 'plain')
    table.note('Percentages, under policy=tuned. "2%" is with the default '
               'shadow_limit.')
    credit(table)


@SUITE.experiment(
    'hits-predicted', 'the hit ratio predicted for twice the cache, and there',
    'traces synthetic', predicted_table, seconds=lambda config: 55,
    deterministic=True)
def predicted(trial: Trial) -> None:
    def predict(name: str, trace: Path, pages: int) -> None:
        ample = replay(trial, trace, pages, *AMPLE)
        trial.record_all({
            'hits': ample['hits'], 'predicted': ample['at-2x'],
            'predicted-default': replay(trial, trace, pages)['at-2x'],
            'measured': replay(trial, trace, 2 * pages, *AMPLE)['hits'],
        }, f'{name}/{pages}')

    if trial.row == 'synthetic':
        for shape, pages in ('uniform', 16384), ('zipf', 4096):
            predict(shape, synthetic(trial, shape, 1), pages)
    else:
        for name, pages, _ in workloads(trial):
            predict(name, unpack(trial, name), pages)


def folios_table(table: Table) -> None:
    for metric in 'hits', 'fetched':
        table.column(f'small-{metric}', f'{metric}, 4k', 'plain')
        table.column(f'large-{metric}', f'{metric}, default', 'plain')
    table.note('Percentages of the pages asked for, through a 64 MiB cache. '
               'Readahead can raise hits by fetching more from the source, so '
               'that is given too.')
    credit(table)


@SUITE.experiment(
    'hits-folios', 'random reads, with and without large folios and readahead',
    'uniform-4k zipf-4k uniform-64k zipf-64k after-read OLTP', folios_table,
    seconds=lambda config: 2, deterministic=True)
def folios(trial: Trial) -> None:
    if trial.row == 'OLTP':
        trace = unpack(trial, 'OLTP')
    elif trial.row == 'after-read':
        trace = synthetic(trial, 'zipf', 1, first=f'0 {SYNTHETIC_PAGES}\n')
    else:
        shape, kib = trial.row.removesuffix('k').split('-')
        trace = synthetic(trial, shape, int(kib) // 4)
    for kind, result in (('small', replay(trial, trace, 16384)),
                         ('large', replay(trial, trace, 16384, '--large'))):
        for metric in 'hits', 'fetched':
            trial.record(f'{kind}-{metric}', result[metric])


def patterns_table(table: Table) -> None:
    for metric in 'lru', 'tuned', 'behind':
        table.column(metric, metric, 'plain')
    table.note(f'Percentages, for the patterns where tuned is furthest behind '
               f'of {PATTERNS}, by how many caches of {PATTERN_CACHE} pages '
               'they run for. Sizes are in caches; A+B interleaves two '
               'shapes, and A>B has one follow the other. "over-2" counts '
               'those that are more than 2 points behind.')


@SUITE.experiment(
    'hits-patterns', 'a search for the pattern where tuned loses most to LRU',
    '10 40', patterns_table, seconds=lambda config: 30, deterministic=True)
def worst_patterns(trial: Trial) -> None:
    trace, results = trial.dir / 'trace', {}
    for name in patterns.names(PATTERNS):
        trace.write_text(''.join(f'{block}\n' for block in patterns.blocks(
            name, PATTERN_CACHE, int(trial.row) * PATTERN_CACHE)))
        hits = {policy: replay(trial, trace, PATTERN_CACHE, *AMPLE, '--policy',
                               policy)['hits'] for policy in ('lru', 'tuned')}
        results[name] = hits | {'behind': hits['lru'] - hits['tuned']}
    worst = sorted(results, key=lambda name: -results[name]['behind'])
    for name in dict.fromkeys([*worst[:5], 'sweep-1.5', 'sweep-2']):
        trial.record_all(results[name], f'{trial.row}/{name}')
    for policy in 'lru', 'tuned':
        trial.record(policy, statistics.mean(
            hits[policy] for hits in results.values()), f'{trial.row}/mean')
    trial.record('behind', sum(hits['behind'] > 2 for hits in
                               results.values()), f'{trial.row}/over-2')
