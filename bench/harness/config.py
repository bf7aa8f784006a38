# SPDX-License-Identifier: MIT
"""What the command line has decided, as the rest of the harness reads it."""

import os
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Config:
    settings: dict[str, int]
    build: Path = TOP / 'build/bench'
    daemon: Path | None = None  # the build that pagefs itself comes from
    options: tuple[str, ...] = ()  # for every pagefs mount
    traces: Path = TOP.parent / 'shared/traces'
    trunc_bench: Path | None = None  # the original

    def __getitem__(self, setting: str) -> int:
        return self.settings[setting]

    def environment(self) -> dict[str, str]:
        """For the programs that a trial starts."""
        path = [self.daemon or self.build, self.build / 'bench',
                os.environ.get('PATH', os.defpath), '/usr/sbin', '/sbin']
        return {**os.environ, 'LC_ALL': 'C', 'PATH': ':'.join(map(str, path))}
