# SPDX-License-Identifier: MIT
"""The experiments, a module for each suite."""

from . import costs, hits, io, lab, remote, swap, threads, xarray

SUITES = [module.SUITE for module in
          (threads, costs, io, remote, swap, xarray, hits, lab)]
