# SPDX-License-Identifier: MIT
"""The experiments, a module for each suite."""

from . import costs, hits, io, swap, threads, xarray

SUITES = [module.SUITE for module in (threads, costs, io, swap, xarray, hits)]
