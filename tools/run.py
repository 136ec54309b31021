"""Build fastgeom into a virtual environment, .venv, and run one job there. Needs Python and a C++ compiler."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

PIP = "pip>=25.1"  # for dependency groups

# fastgeom is built again when any of these changes. The extensions are among them, in case one was deleted.
BUILD_FILES = [
    "setup.py",
    "pyproject.toml",
    "fastgeom/_kernels/instruction_sets.py",
    "tools/cuda_formulas.py",
    "fastgeom/torch/_cuda/formulas.cuh",
    *(f"fastgeom/**/*.{suffix}" for suffix in ("pyx", "pxd", "h", "so", "pyd")),
]
BUILD_VARIABLES = ["FASTGEOM_OPENMP", "CC", "CXX", "CXXFLAGS", "LDFLAGS"]

JOBS = {
    "quickstart": ["examples/quickstart.py"],
    "test": ["-m", "pytest"],
    "bench": ["-m", "benchmarks"],
    "docs": ["-m", "sphinx", "-W", "docs", "docs/_build/html"],
}
# Those of pyproject.toml that each job needs.
GROUPS = {"quickstart": [], "test": ["test", "tensors"], "bench": ["bench"], "docs": ["docs"]}


def fingerprint(*patterns: str) -> str:
    """Hash the names and contents of the files that match."""
    digest = hashlib.sha256()
    for path in sorted(path for pattern in patterns for path in ROOT.glob(pattern)):
        digest.update(str(path).encode() + path.read_bytes())
    return digest.hexdigest()


def install(name: str, state: Callable[[], str], *arguments: str) -> None:
    """Run pip, unless `state` is as after the last time. Show the build's progress, and all output if pip fails."""
    stamp = ENVIRONMENT / f"installed {name}.txt"
    if stamp.exists() and stamp.read_text() == state():
        return
    print(f"Installing {name} into {ENVIRONMENT}...", flush=True)
    command, lines = [PYTHON, "-m", "pip", "install", *arguments], []
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as pip:
        for line in pip.stdout or ():
            lines.append(line)
            if line.lstrip().startswith(b"fastgeom: "):
                print(line.decode().rstrip(), flush=True)
    if pip.returncode:
        sys.stderr.buffer.writelines(lines)
        sys.exit(pip.returncode)
    stamp.write_text(state())


def build_state() -> str:
    return fingerprint(*BUILD_FILES) + repr([os.environ.get(name) for name in BUILD_VARIABLES])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the job")
    options = parser.parse_args()

    if not PYTHON.with_name(f"pip{PYTHON.suffix}").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    install("pip", lambda: PIP, PIP)
    # In an environment of its own, each build would have new headers, and so compile everything again.
    install("the build tools", lambda: fingerprint("pyproject.toml"), "--group", "build")
    install("fastgeom", build_state, "--verbose", "--no-build-isolation", "--editable", ".")
    for group in GROUPS[options.job]:
        install(f"the group {group}", lambda: fingerprint("pyproject.toml"), "--group", group)
    return subprocess.call([PYTHON, *JOBS[options.job], *options.arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
