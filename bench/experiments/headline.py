# SPDX-License-Identifier: MIT
"""The screen that ends the default run: a curve, and the threads' results.

Every ratio on it is another row's time over that of pagefs at the same folio
size. The kernel uses large folios, and batch and entry use 4 KiB ones.
"""

import textwrap
from dataclasses import dataclass

from harness import plots
from harness.config import Config
from harness.results import UNCLEAR, Results
from harness.units import GIB, MIB, iec, show

LATE_DROP = ('This pagefs drops the cache after close has returned, so only '
             'the settled times cover the work.')

HEADINGS = f'''\
{"":11}{" large folios ":-^26}  {" 4 KiB folios ":-^40}
{"":13}pagefs    kernel {{:11}}pagefs    batch           entry'''

KEY = '''\
9x: takes 9 times as long as pagefs at that folio size. ~: no clear difference.
batch and entry are Linux's methods since and before 2024, run in pagefs.'''


def smaller_sizes(config: Config) -> list[int]:
    """The curve's sizes, but for the largest, which is the setting "huge"."""
    return [size for size in (256 * MIB, GIB, 4 * GIB, 16 * GIB)
            if size < config['huge']]


def kernel_row(results: Results, experiment: str) -> str:
    return 'xfs' if 'xfs' in results.rows(experiment) else 'kernel'


def curve(results: Results, config: Config) -> plots.Curve | None:
    kernel = kernel_row(results, 'truncate')
    series = []
    for mark, name, colour, row, metric in (
            ('E', 'entry, 4 KiB', plots.RED, 'entry', 'settled'),
            ('B', 'batch, 4 KiB', plots.ORANGE, 'batch', 'settled'),
            ('K', 'kernel, large folios', plots.GREY, kernel, 'settled'),
            ('F', 'pagefs 4 KiB, all freed', plots.GREEN, 'trim', 'settled'),
            ('R', 'pagefs 4 KiB, returns', plots.BLUE, 'trim', 'call')):
        samples = {size: results.get('curve', row, f'{metric}@{size}')
                   for size in smaller_sizes(config)}
        samples[config['huge']] = results.get('truncate', row, metric)
        points = {size: sample for size, sample in samples.items() if sample}
        if len(points) > 1:
            series.append(
                plots.Series(mark, name, colour, mark == 'F', points))
    title = 'Time to truncate a file of shadows, by its size (log scales)'
    return plots.Curve(title, series) if series else None


def drops_after_close(results: Results) -> bool:
    """batch defers nothing, so it returns early only if the drop is late."""
    call = results.get('fadvise', 'batch', 'call')
    settled = results.get('fadvise', 'batch', 'settled')
    return bool(call and settled and call.median < settled.median / 4)


def unequal_residency(results: Results, experiment: str) -> str:
    """Some machines take the kernel's pages away before the clock starts."""
    ours = results.get(experiment, 'pagefs', 'resident')
    theirs = results.get(experiment, kernel_row(results, experiment),
                         'resident')
    if ours and theirs and abs(theirs.median / ours.median - 1) > 0.1:
        return (f'The kernel had {theirs.median / ours.median:.0%} as much '
                'resident as pagefs.')
    return ''


def times(ratio: float) -> str:
    return f'{ratio:.0f}x' if ratio >= 9.95 else f'{ratio:.2g}x'


@dataclass
class Block:
    """One experiment's part of the screen."""

    results: Results
    experiment: str

    def ratio(self, row: str, base: str, metric: str) -> str:
        """Empty if one of the two rows did not run."""
        if row == 'kernel':
            row = kernel_row(self.results, self.experiment)
        above = self.results.get(self.experiment, row, metric)
        below = self.results.get(self.experiment, base, metric)
        if not above or not below:
            return ''
        ratio = above.over(below)
        return '~' if ratio is None else times(ratio)

    def line(self, label: str, metric: str) -> str:
        def time(row: str) -> str:
            sample = self.results.get(self.experiment, row, metric)
            return show(sample.median, 'ns') if sample else '-'

        kernel = kernel_row(self.results, self.experiment)
        return (f'  {label:9}{time("pagefs"):>8}{time(kernel):>10} '
                f'{self.ratio(kernel, "pagefs", metric):9}{time("trim"):>8}'
                + ''.join(f'{time(row):>9} {self.ratio(row, "trim", metric):6}'
                          for row in ('batch', 'entry'))).rstrip()

    def says(self, lead: str, row: str, base: str, metric: str) -> str:
        """A clause that compares two rows, if both ran."""
        ratio = self.ratio(row, base, metric)
        names = {'kernel': 'the kernel', 'floor': 'a do-nothing FUSE daemon',
                 'trim': 'pagefs at 4 KiB'}
        name, other = names.get(row, row), names.get(base, base)
        if ratio == '~':
            return f'{lead}, {name} and {other} show {UNCLEAR}.'
        return ratio and f'{lead}, {name} takes {ratio} as long as {other}.'

    def lines(self, title: str, *sentences: str,
              returns: bool = True) -> list[str]:
        if not self.results.rows(self.experiment):
            return []
        return [title] + [self.line('returns', 'call')] * returns + [
            self.line('all freed', 'settled'),
            *textwrap.wrap(' '.join(filter(None, sentences)), 79,
                           initial_indent='  ', subsequent_indent='  ')]


def growth(results: Results, config: Config) -> str:
    """Says how the time to return changes along the curve."""
    sizes = smaller_sizes(config)
    clauses = []
    for row, name in ('trim', 'pagefs'), ('batch', 'batch'):
        large = results.get('truncate', row, 'call')
        small = sizes and results.get('curve', row, f'call@{sizes[0]}')
        if not large or not small:
            return ''
        ratio = large.over(small)
        clauses.append(f'{name} shows {UNCLEAR}' if ratio is None
                       else f'{name} takes {times(ratio)} as long')
    return (f'To return at {config["huge"] / sizes[0]:.0f} times the size, '
            f'{" and ".join(clauses)}.')


def summary(results: Results, config: Config) -> list[str]:
    bench, resident, truncate, fadvise = (Block(results, name) for name in (
        'trunc-bench', 'all-resident', 'truncate', 'fadvise'))
    late = drops_after_close(results)
    on_xfs = kernel_row(results, 'truncate') == 'xfs'
    once = any(len(sample.runs) == 1 for sample in results.samples.values())
    return [
        *HEADINGS.format('on XFS' * on_xfs).splitlines(),
        *bench.lines(
            f'trunc-bench: truncate {config["files"]} files of 1 GiB, an '
            'eighth resident, the rest shadows',
            bench.says('To return', 'pagefs', 'floor', 'call'),
            unequal_residency(results, 'trunc-bench')),
        *resident.lines(
            f'trunc-bench on {config["resident_files"]} files, all resident',
            resident.says('To free it all', 'kernel', 'trim', 'settled'),
            unequal_residency(results, 'all-resident')),
        *truncate.lines(
            f'truncate -s 0: a {iec(config["huge"])} file of shadows',
            growth(results, config)),
        *fadvise.lines(
            "xfs_io -c 'fadvise -d 0 SIZE', with no wrapper: "
            f'{iec(config["advised"])} of shadows',
            LATE_DROP if late else
            fadvise.says('From start to exit', 'batch', 'trim', 'command'),
            returns=not late),
        '',
        'A shadow is what a page cache keeps of an evicted page; a folio is '
        'its unit.',
        *KEY.splitlines(),
        *['Some rows ran only once, so a small ratio may be noise.'] * once]
