"""Prints the tables of docs/performance.md. Usage: python -m benchmarks DATA [SUITE ...] [--scale SHARE]"""

import argparse
import importlib
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import ROOT, Setup

SUITES = ("selection", "service", "ingest", "models", "start", "pick", "growth")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="a folder with the data sets street, forest, signs and minicar")
parser.add_argument("suites", nargs="*", help=f"by default all: {', '.join(SUITES)}")
parser.add_argument("--scale", type=float, default=1, help="the share of each input's size, for a quick look")
arguments = parser.parse_args()
if unknown := set(arguments.suites).difference(SUITES):
    parser.error(f"there is no suite called {unknown.pop()}")

cache = ROOT / ".benchmarks"
cache.mkdir(exist_ok=True)
for suite in arguments.suites or SUITES:
    print(f"\n## {suite}\n\n| Work | nextlabel | Against | Ratio | |\n|---|---|---|---|---|", flush=True)
    with TemporaryDirectory(dir=cache) as scratch:
        setup = Setup(arguments.data, cache, Path(scratch), arguments.scale)
        for line in importlib.import_module(f"benchmarks.{suite}").run(setup):
            print(line, flush=True)
