"""`python -m benchmarks [NAME ...]` reruns the benchmarks and prints docs/benchmarks.md."""

import platform
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version

from benchmarks.harness import DATA
from votecast.base.threads import cores

NAMES = ("curve", "theory", "ensemble", "forest", "forecast", "stopping", "logs", "scale")
VERDICTS = {True: "met", False: "**missed**", None: ""}
PACKAGES = ("numpy", "numba", "polars", "scikit-learn", "onnxruntime", "scorio", "fast-poibin")
OPENING = """# Benchmarks

This page is the output of one command, which takes about ten minutes. It reads public vote
sets and tables from `../shared/data`, which are not part of this repository.

```sh
pip install -e ".[all,benchmarks]" && python -m benchmarks
```

Speeds are ratios to a peer in the same run. On a shared virtual machine they move by up to a third
between runs.

Measured on {} with Python {}, {}.

The LLM votes come from Komiyama and co-authors' *Best-of-infinity* and from the
self-consistency-backfire repository. Crowd workers labelled bluebirds and ducks for Welinder,
Branson, Belongie and Perona (2010), and weather for Venanzi, Teacy, Rogers and Jennings (2015).
Spambase, letter and Ionosphere are from the UCI repository.
"""


def print_section(name: str) -> None:
    module = import_module(f"benchmarks.{name}")
    # The docstring is a title and the method, so that the method stands beside its figures.
    title, _, method = (module.__doc__ or name).partition("\n")
    print(f"## {title.rstrip('.')}\n\n{method.strip()}\n")
    print("| what | measured | target | |\n| --- | --- | --- | --- |")
    for row in module.run():
        verdict = VERDICTS[None if row.met is None else bool(row.met)]
        print(f"| {row.what} | {row.measured} | {row.target} | {verdict} |", flush=True)
    print()


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark is called {min(unknown)!r}. Choose from: {', '.join(NAMES)}.")
    if not DATA.is_dir():
        sys.exit(f"The benchmarks read their data from {DATA}, which is absent.")
    if len(names) == 1:
        print_section(names[0])
        return
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    machine = f"{cores()} cores ({platform.machine()}, {platform.system()})"
    print(OPENING.format(machine, platform.python_version(), versions), flush=True)
    for name in names or NAMES:  # each in a process of its own, so that none inherits a full heap
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
