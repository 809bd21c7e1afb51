"""`python -m benchmarks [NAME ...]` reruns the benchmarks and prints their tables."""

import sys
from importlib import import_module

from benchmarks.harness import DATA

NAMES = ("curve", "theory", "ensemble", "forest", "forecast", "stopping", "logs", "scale")
VERDICTS = {True: "met", False: "**missed**", None: ""}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark is called {min(unknown)!r}. Choose from: {', '.join(NAMES)}.")
    if not DATA.is_dir():
        sys.exit(f"The benchmarks read their data from {DATA}, which is absent.")
    for name in names or NAMES:
        module = import_module(f"benchmarks.{name}")
        # The docstring is a title and the method, so that the method stands beside its figures.
        title, _, method = (module.__doc__ or name).partition("\n")
        print(f"## {title.rstrip('.')}\n\n{method.strip()}\n")
        print("| what | measured | target | |\n| --- | --- | --- | --- |")
        for row in module.run():
            verdict = VERDICTS[None if row.met is None else bool(row.met)]
            print(f"| {row.what} | {row.measured} | {row.target} | {verdict} |", flush=True)
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
