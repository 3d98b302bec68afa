"""Which Neo4j wrote a store. A newer one may change it past what the older one can read."""

import re
import shutil

from kgrec.errors import KgrecError
from kgrec.files import replacing
from kgrec.server import jars
from kgrec.server.instance import Instance, write_private
from kgrec.terminal import notify

_UNRECORDED = "2026.08.1"  # wrote every store that has no record


def store_version(instance: Instance) -> str:
    if instance.version_file.exists():
        return instance.version_file.read_text(encoding="utf-8").strip()
    return _UNRECORDED if instance.has_database("neo4j") else jars.neo4j_version()


def refuse_newer(what: str, version: str) -> None:
    if _numbers(version) > _numbers(jars.neo4j_version()):
        raise KgrecError(
            f"{what} was written by Neo4j {version}, and this kgrec runs the older "
            f"{jars.neo4j_version()}, which could damage it. Upgrade kgrec."
        )


def claim_store(instance: Instance) -> None:
    """Before Neo4j opens the store: refuse a newer one, and keep a copy of an older one."""
    version = store_version(instance)
    refuse_newer(f"The database in {instance.data}", version)
    if version != jars.neo4j_version():
        # A plain copy, since a dump would need the older Neo4j's own tool.
        copy = instance.folder / f"data-{version}"
        notify(f"Keeping the database as Neo4j {version} left it in {copy}")
        shutil.rmtree(copy, ignore_errors=True)  # from a start that got no further
        with replacing(copy) as draft:
            shutil.copytree(instance.data, draft)
    record_version(instance)


def record_version(instance: Instance) -> None:
    instance.data.mkdir(exist_ok=True)
    write_private(instance.version_file, jars.neo4j_version() + "\n")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
