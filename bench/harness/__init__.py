# SPDX-License-Identifier: MIT
"""The benchmark harness: runs experiments, and reports their results."""
