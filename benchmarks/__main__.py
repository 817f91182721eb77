"""Runs benchmarks: `python benchmarks [SUITE...]`. Exits 1 if a goal is missed.

Set SAMEFIT to the program that cargo builds to time that, and not the wheel's command, which starts Python first.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE / "yardstick"))

SCRIPTS = {
    "yardstick": "yardstick/run.py",
    "history": "history.py",
    "profile": "profiles.py",
    "serve": "serve.py",
    "imported": "imported.py",
    "spark_driver": "spark_driver.py",
}
SUITES = ["steps", "shapes", "commands", "growth", "startup", *SCRIPTS]


def run(suite: str, args: argparse.Namespace) -> bool:
    import commands
    import shapes
    import steps
    from race import race

    def chosen(jobs: dict) -> bool:
        jobs = {name: job for name, job in jobs.items() if name.startswith(tuple(args.only or [""]))}
        return race(jobs, args.through, args.seconds, not args.no_peaks)

    print(f"\n## {suite}\n", flush=True)
    match suite:
        case "steps":
            return all([chosen(steps.jobs(rows)) for rows in args.rows])
        case "shapes":
            return chosen(shapes.jobs())
        case "commands":
            return commands.commands(args.rows, args.seconds)
        case "growth" | "startup":
            return getattr(commands, suite)(args.seconds)
    return subprocess.run([sys.executable, HERE / SCRIPTS[suite], *(args.only or [])], check=False).returncode == 0


def main() -> int:
    interfaces = ["command", "pandas", "polars", "arrow", "spark", "row"]
    parser = argparse.ArgumentParser("python benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the jobs whose names start so")
    parser.add_argument("--through", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 3_000_000])
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each library keeps trying")
    parser.add_argument("--no-peaks", action="store_true", help="don't measure memory, which takes a process each time")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}")
    return int(not all([run(suite, args) for suite in args.suites or SUITES]))


if __name__ == "__main__":
    sys.exit(main())
