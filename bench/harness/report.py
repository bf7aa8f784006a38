# SPDX-License-Identifier: MIT
"""Presents finished experiments, as text and as one self-contained page."""

import base64
import subprocess
import textwrap
from dataclasses import dataclass
from html import escape

from .plots import Bars, Curve, quote
from .table import Table

STYLE = '''body { font: 16px/1.4 sans-serif; max-width: 900px;
  margin: 2em auto; padding: 0 1em; color: #222; background: white }
pre { background: #f5f5f5; padding: 1em; overflow-x: auto; font-size: 13px }
img { max-width: 100% } h2 { margin-top: 2em } dt { font-weight: bold;
  float: left; width: 7em }'''


@dataclass
class Section:
    title: str
    table: Table
    legend: dict[str, str]

    def text(self, charts: bool) -> str:
        lines = self.table.lines()
        for plot in self.table.plots if charts else []:
            lines += plot.text() + ['']
        for note in self.table.notes:
            lines += textwrap.wrap(note, 77)
        lines += [f'{row:11} {text}' for row, text in self.legend.items()]
        return printable(f'\n{self.title}\n\n'
                         + textwrap.indent('\n'.join(lines), '  '))

    def html(self) -> str:
        return '\n'.join([
            tag('h2', self.title),
            tag('pre', '\n'.join(self.table.lines()).rstrip()),
            *map(image, self.table.plots),
            *(tag('p', note) for note in self.table.notes), '<dl>',
            *(tag('dt', row) + tag('dd', text)
              for row, text in self.legend.items()), '</dl>'])


def printable(text: str) -> str:
    """Escapes what a file name could do to a terminal."""
    return ''.join(c if c.isprintable() or c == '\n' else ascii(c)[1:-1]
                   for c in text)


def tag(name: str, text: str) -> str:
    return f'<{name}>{escape(printable(text))}</{name}>'


def image(plot: Bars | Curve) -> str:
    script = [f'set terminal svg size 880,{plot.height()} noenhanced '
              "font 'sans-serif,13' background 'white'",
              "set grid lt 1 lc '#e4e4e4'", 'set border 3',
              'set tics nomirror', f'set title {quote(plot.title)}',
              *plot.gnuplot()]
    svg = subprocess.run('gnuplot', input='\n'.join(script).encode(),
                         stdout=subprocess.PIPE, check=True).stdout
    return (f'<img alt="{escape(plot.title)}" src="data:image/svg+xml;base64,'
            f'{base64.b64encode(svg).decode()}">')


def page(about: list[str], curve: Curve | None, summary: list[str],
         sections: list[str]) -> str:
    return '\n'.join([
        '<!DOCTYPE html>', '<html lang="en">', '<meta charset="utf-8">',
        tag('title', 'pagefs benchmarks'), f'<style>{STYLE}</style>',
        tag('h1', 'pagefs benchmarks'),
        tag('p', ' '.join(about) + ' Whiskers span the runs.'),
        image(curve) if curve else '',
        tag('pre', '\n'.join(summary)) if summary else '',
        *sections, '</html>', ''])
