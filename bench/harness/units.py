# SPDX-License-Identifier: MIT
"""Sizes, and how figures are written for people."""

import os
from typing import Literal

PAGE = 4096
MIB = 1 << 20
GIB = 1 << 30
RAM = os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGESIZE')

Unit = Literal['ns', 'bytes/s', '/s', 'bytes', 'count', 'percent', 'plain']

SCALES: dict[Unit, tuple[int, list[str]]] = {
    'ns': (1000, [' ns', ' us', ' ms', ' s']),
    'bytes/s': (1000, [' B/s', ' kB/s', ' MB/s', ' GB/s']),
    '/s': (1000, ['/s', 'k/s', 'M/s']),
    'bytes': (1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB']),
    'count': (1000, ['', 'k', 'M', 'G']),
}


def digits(value: float) -> str:
    """Three significant digits, or all before the point."""
    if value >= 99.95 or value == 0:
        return f'{value:.0f}'
    if value >= 9.995:
        return f'{value:.1f}'
    return f'{value:.2f}' if value >= 0.1 else f'{value:.2g}'


def show(value: float, unit: Unit, exact: bool = False) -> str:
    """A whole number gets no decimals if it is unscaled or `exact`."""
    if unit not in SCALES:
        return digits(value) + ('%' if unit == 'percent' else '')
    step, suffixes = SCALES[unit]
    power = 0
    while power < len(suffixes) - 1 and value >= step - 0.5:
        value /= step
        power += 1
    whole = value == int(value) and (exact or power == 0)
    return (f'{value:.0f}' if whole else digits(value)) + suffixes[power]


def iec(size: int) -> str:
    return show(size, 'bytes', exact=True)
