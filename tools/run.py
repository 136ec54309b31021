"""Build fastgeom into a virtual environment, .venv, and run one job there. Needs Python and a C++ compiler."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Each job but the quick start has a dependency group of its name in pyproject.toml.
JOBS = {
    "quickstart": ["examples/quickstart.py"],
    "test": ["-m", "pytest"],
    "bench": ["-m", "benchmarks"],
    "docs": ["-m", "sphinx", "-W", "docs", "docs/_build/html"],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the job")
    options = parser.parse_args()
    group = [] if options.job == "quickstart" else ["--group", options.job]

    if not PYTHON.with_name(f"pip{PYTHON.suffix}").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    print(f"Building fastgeom into {ENVIRONMENT}, which takes a minute or two...", flush=True)
    install = ["-m", "pip", "install", "--quiet"]
    steps = (
        [*install, "pip>=25.1"],
        [*install, "--editable", ".", *group],
        JOBS[options.job] + options.arguments,
    )
    for arguments in steps:
        if status := subprocess.call([PYTHON, *arguments], cwd=ROOT):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
