# SPDX-License-Identifier: MIT
"""Synthetic access patterns, for finding a policy's worst workload.

A pattern is one shape, two that are interleaved, or two in turn. Sizes are in
caches, so that a name such as loop-1.5 means the same at any cache size.
"""

import itertools
import random
from typing import Callable, Iterator

Blocks = Iterator[int]
Shape = Callable[[int, random.Random], Blocks]

# Keeps the blocks of a pattern's two shapes apart.
SECOND_SHAPE = 1 << 24
SIZES = 0.3, 0.6, 0.9, 1.1, 1.5, 2, 4


def loop(size: int, _: random.Random) -> Blocks:
    return itertools.cycle(range(size))


def sweep(size: int, _: random.Random) -> Blocks:
    return itertools.cycle([*range(size), *reversed(range(size))])


def scan(_size: int, _: random.Random) -> Blocks:
    return itertools.count()


def zipf(size: int, dice: random.Random) -> Blocks:
    weights = list(itertools.accumulate(1 / n for n in range(1, 4 * size)))
    while True:
        yield from dice.choices(range(len(weights)), cum_weights=weights,
                                k=size)


def jump(size: int, dice: random.Random) -> Blocks:
    """A working set that is replaced after four uses of each block."""
    for start in itertools.count(0, size):
        yield from (start + dice.randrange(size) for _ in range(4 * size))


def slide(size: int, dice: random.Random) -> Blocks:
    """A working set that moves on by one block in every four uses."""
    return (step // 4 + dice.randrange(size) for step in itertools.count())


def twice(size: int, _: random.Random) -> Blocks:
    """Each block is used once more, after this many others."""
    for block in itertools.count():
        yield block + size // 2
        yield block


SHAPES: dict[str, Shape] = {shape.__name__: shape for shape in
                            (loop, sweep, scan, zipf, jump, slide, twice)}


def names(count: int) -> list[str]:
    """Every single shape, and then random pairs."""
    dice = random.Random(0)
    singles = [f'{shape}-{size}' for shape in SHAPES for size in SIZES
               if shape != 'scan' or size == SIZES[0]]
    pairs = [first + joint + second for first in singles for second in singles
             for joint in '+>']
    return singles + dice.sample(pairs, count - len(singles))


def blocks(name: str, cache: int, length: int) -> list[int]:
    """The first blocks of a pattern. A+B interleaves, and A>B takes turns."""
    dice = random.Random(name)

    def part(text: str, base: int) -> Blocks:
        shape, size = text.split('-')
        return (base + block for block in
                SHAPES[shape](int(float(size) * cache), dice))

    parts = [part(text, n * SECOND_SHAPE)
             for n, text in enumerate(name.replace('>', '+').split('+'))]
    if '>' in name:
        return [block for each in parts
                for block in itertools.islice(each, length // 2)]
    return [next(dice.choice(parts)) for _ in range(length)]
