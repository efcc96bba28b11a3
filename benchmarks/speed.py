"""`python -m benchmarks.speed [SECTION ...]`. Run it on an otherwise idle machine."""

import argparse
import importlib

SECTIONS = [
    "peers",
    "singles",
    "prefetching",
    "controls",
    "ledger",
    "stores",
    "wide",
    "importing",
    "report",
]
SECTIONS += ["dashboard", "over_http", "with_probabilities", "features_speed", "housekeeping"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    for section in sections:
        module = importlib.import_module(f"benchmarks.{section}")
        print(f"\n{section}: {module.__doc__.splitlines()[0]}")
        for figure in module.measure():
            value = f"{figure.value:,.0f}" if figure.value >= 100 else f"{figure.value:.3g}"
            print(f"  {figure.name:<52}{value:>11} {figure.unit:<10} {figure.verdict}", flush=True)


if __name__ == "__main__":
    main()
