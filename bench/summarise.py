"""Print the tables of docs/performance.md from a report: `python bench/summarise.py REPORT.json`."""

from __future__ import annotations

import argparse
import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]

PEERS = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX"}
LOSS = 0.8  # ratios nearer to 1 are within the noise


def ratios(row: Row) -> dict[str, float]:
    """Give each contestant's time over vector mode's, and that of the fastest peer as "best"."""
    times = {name: timing["median"] for name, timing in row["seconds"].items()}
    found = {name: seconds / times["vector"] for name, seconds in times.items()}
    return found | {"best": min(found[peer] for peer in PEERS if peer in found)}


def mean(rows: Iterable[Row], name: str) -> str:
    values = [found[name] for found in map(ratios, rows) if name in found]
    return f"{statistics.geometric_mean(values):.1f}" if values else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="from `ctensor-bench --peers numpy,torch,jax --json`")
    every: list[Row] = json.loads(parser.parse_args().report.read_text())["rows"]
    rows = [row for row in every if PEERS.keys() & row["seconds"].keys()]
    families = {f"`{row['family']}`": [other for other in rows if other["family"] == row["family"]] for row in rows}
    print("| family | rows | scalar mode |", " | ".join(PEERS.values()), "| best |\n" + "| --- " * 7 + "|")
    for family, members in (families | {"all": rows}).items():
        print(f"| {family} | {len(members)} |", *(f"{mean(members, name)} |" for name in ("scalar", *PEERS, "best")))

    cached = [row for row in rows if row["layout"] == "in cache" and row["dtype"] == "float32"]
    print(f"\nOn the {len(cached)} float32 rows in cache, vector mode is {mean(cached, 'scalar')} times scalar mode.")
    for row in rows:
        if row["layout"] == "from memory":
            print(f"`{row['kernel']}` from memory reaches {row['share_of_peak']:.0%} of the read bandwidth.")

    print("\n| row | ratio | to |\n" + "| --- " * 3 + "|")
    for row in sorted(rows, key=lambda row: ratios(row)["best"]):
        if (found := ratios(row))["best"] < LOSS:
            peer = next(title for name, title in PEERS.items() if found.get(name) == found["best"])
            print(f"| `{row['kernel']}`, {row['layout']} | {found['best']:.2f} | {peer} |")
    print(f"\n{sum(LOSS <= ratios(row)['best'] < 1 for row in rows)} more rows are from {LOSS} to 1.")


if __name__ == "__main__":
    main()
