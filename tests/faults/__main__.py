"""Runs the fault scenarios, and prints their figures. docs/reliability.md says what they do."""

import argparse
import json
import shutil
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.scenarios import SCENARIOS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(SCENARIOS)}; default all")
    parser.add_argument("--short", action="store_true", help="the sizes that the test suite runs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="a line of JSON for each scenario")
    options = parser.parse_args()
    names = options.names or list(SCENARIOS)
    if unknown := set(names) - SCENARIOS.keys():
        parser.error(f"no scenario is named {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    if any(SCENARIOS[name].needs_valkey for name in names) and not shutil.which("valkey-server"):
        others = ", ".join(name for name, each in SCENARIOS.items() if not each.needs_valkey)
        parser.error(f"valkey-server is not on PATH; install it, or choose from {others}")

    passed = [_run(name, options) for name in names]
    return 0 if all(passed) else 1


def _run(name, options):
    scenario, figures = SCENARIOS[name], None
    with TemporaryDirectory(prefix="betabucket-faults-") as folder:
        try:
            size = scenario.short if options.short else scenario.full
            figures = scenario.run(Path(folder), options.seed, size)
        except Exception:
            traceback.print_exc()
    passed = figures is not None
    if options.json:
        print(json.dumps({"scenario": name, "passed": passed, "figures": figures}), flush=True)
    else:
        lines = [f"  {what}: {value}" for what, value in (figures or {}).items()]
        print(f"{name}: {'passed' if passed else 'FAILED'}", *lines, sep="\n", flush=True)
    return passed


if __name__ == "__main__":
    sys.exit(main())
