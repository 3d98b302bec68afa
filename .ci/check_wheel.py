"""Check the wheel in a folder: it holds every tracked file, and its demo runs outside the checkout.

The wheel goes into a new environment that borrows this one's dependencies, so nothing is fetched.
"""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory


def check_content(wheel: Path) -> None:
    tracked = subprocess.check_output(["git", "ls-files", "kgrec", "loaders", "cypher"], text=True)
    wanted = {f"kgrec/{name.removeprefix('kgrec/')}" for name in tracked.splitlines()}
    with zipfile.ZipFile(wheel) as archive:
        held = set(archive.namelist())
    if not any(name.endswith(".dist-info/licenses/LICENSE") for name in held):
        sys.exit("The wheel lacks its licence.")
    if different := wanted ^ {name for name in held if ".dist-info/" not in name}:
        sys.exit(f"In only one of the wheel and the repository: {', '.join(sorted(different))}")


def check_demo(wheel: Path, folder: Path) -> None:
    venv.create(folder / "env")
    paths = sysconfig.get_paths("venv", vars={"base": folder / "env", "platbase": folder / "env"})
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(paths["purelib"])
    # Python reads no .pth file of a folder that is named this way, so the checkout stays hidden.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NEO4J_")}

    def kgrec(*arguments: str) -> str:
        return subprocess.check_output(
            [Path(paths["scripts"], "python"), "-I", "-m", "kgrec", *arguments],
            cwd=folder,
            env={"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1", **inherited}
            | {"KGREC_HOME": str(folder / "home")},
            text=True,
        )

    try:
        if "you liked" not in (printed := kgrec("demo")):
            sys.exit(f"The wheel's demo explained nothing:\n{printed}")
    finally:
        kgrec("db", "stop")


if __name__ == "__main__":
    (built,) = Path(sys.argv[1]).resolve().glob("*.whl")
    check_content(built)
    with TemporaryDirectory() as scratch:
        check_demo(built, Path(scratch))
    print(f"{built.name} is complete, and its demo runs.")
