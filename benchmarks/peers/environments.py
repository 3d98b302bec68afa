"""One virtual environment for each package, since their requirements conflict with ours."""

import shutil
import subprocess
from pathlib import Path

from kgrec.errors import KgrecError
from kgrec.home import cache_dir

REQUIREMENTS = Path(__file__).parent / "requirements"
PYTHON_VERSIONS = {"recbole": "3.10"}  # the others take 3.11


def python_for(package: str) -> Path:
    """The interpreter of the package's environment, which is built if its pins have changed."""
    folder = cache_dir() / "peers" / package
    wanted, installed = REQUIREMENTS / f"{package}.txt", folder / "requirements.txt"
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        _uv("venv", "--clear", "--python", PYTHON_VERSIONS.get(package, "3.11"), str(folder))
        _uv("pip", "install", "--python", str(folder), "--requirements", str(wanted))
        shutil.copyfile(wanted, installed)
    return folder / "bin" / "python"


def _uv(*arguments: str) -> None:
    if not shutil.which("uv"):
        raise KgrecError("The peers are installed with uv, which is not on PATH. Install uv.")
    if subprocess.run(["uv", "--quiet", *arguments]).returncode:
        raise KgrecError(f"`uv {' '.join(arguments)}` failed. See its message above.")
