"""Reruns both papers' tables, and prints them as Markdown with the published values beside ours.

python -m bench.papers [--only ct|dga] [--cases CASES.csv] [--jobs N]
"""

import argparse
from pathlib import Path

from bench.papers import ct_tables, dga_tables
from bench.paths import GAS_SAMPLES
from ctgen.cli.shell import show_progress
from ctgen.trainer.experiments.parallel import resolve_job_count


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.papers", description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["ct", "dga"])
    parser.add_argument(
        "--cases", type=Path, default=GAS_SAMPLES, help="labelled gas samples, with `near_table11`"
    )
    parser.add_argument("--jobs", type=int, help="processes; default: one per core")
    options = parser.parse_args()
    jobs = resolve_job_count(options.jobs)
    with show_progress() as progress:
        if options.only != "dga":
            ct_tables.print_tables(jobs, progress)
        if options.only != "ct" and options.cases.is_file():
            dga_tables.print_tables(options.cases, jobs, progress)
        elif options.only != "ct":
            print(f"The DGA tables are skipped: {options.cases} is absent; see --cases.")


if __name__ == "__main__":
    main()
