"""Files and folders as they are downloaded: plain, compressed or zipped, and read in place."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, Self

from kgrec.errors import KgrecError

from .limits import MAX_ROW, check_expansion, check_row

BLOCK = MAX_ROW  # characters read at a time, so that no row lies in more than two blocks

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True)
class File:
    path: Path
    member: zipfile.ZipInfo | None = None  # where `path` is a zip archive
    encoding: str = ""  # that of --encoding, or "" for UTF-8 where the loader has no such option

    @classmethod
    def at(cls, path: Path | str, encoding: str = "") -> Self:
        """The file at `path`, or the only file in the zip archive there."""
        if (path := _existing(path)).is_dir():
            raise KgrecError(f"{path} is a folder. Name one of the files in it.")
        members = _members(path) if path.suffix.lower() == ".zip" else [None]
        if len(members) != 1:
            raise KgrecError(f"{path} holds {len(members)} files. Unzip it and name one of them.")
        return cls(path, members[0], encoding)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member.filename).name if self.member else self.path.name

    @property
    def unpacked_name(self) -> PurePath:
        name = PurePath(self.name)
        return name.with_suffix("") if name.suffix.lower() in _UNPACKERS else name

    def least_size(self) -> int:
        """In bytes, once unpacked. Tables shrink to a third or less."""
        size = self.member.file_size if self.member else self.path.stat().st_size
        return size if self.unpacked_name.name == self.name else 3 * size

    def encoded_as(self, encoding: str) -> Self:
        return replace(self, encoding=encoding)

    def blocks(self, size: int = 0, *, whole_lines: bool = True) -> Iterator[str]:
        """The text in blocks, by default of whole lines, of which the last may lack its newline."""
        with self._opened() as (stream, check):
            text = io.TextIOWrapper(stream, self.encoding or "utf-8")
            while block := text.read(size or BLOCK):
                check()
                rest = text.readline(MAX_ROW) if whole_lines else ""
                check_row(self.name, len(rest))
                if "\0" in block:
                    raise UnicodeError("it holds zero bytes")
                # Files that were joined end to end have a byte-order mark at each seam.
                yield (block + rest).replace("\ufeff", "")

    def head(self, *, whole_lines: bool = True) -> str:
        return next(self.blocks(100_000, whole_lines=whole_lines), "")

    def content(self) -> bytes:
        with self._opened() as (stream, check):
            return b"".join(iter(lambda: check() or stream.read(BLOCK), b""))

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], Callable[[], Any]]]:
        """The unpacked stream, and a check of how far it has expanded."""
        try:
            with self.path.open("rb") as packed, ExitStack() as stack:
                stream: IO[bytes] = packed
                if self.member:
                    stream = stack.enter_context(zipfile.ZipFile(packed).open(self.member))
                start = packed.tell()
                if unpacker := _UNPACKERS.get(PurePath(self.name).suffix.lower()):
                    stream = stack.enter_context(unpacker(stream))
                yield (
                    stream,
                    lambda: check_expansion(self.name, packed.tell() - start, stream.tell()),
                )
        except (UnicodeError, LookupError) as error:
            flag = ", or pass --encoding cp1252 (Excel's CSV) or utf-16 (its Unicode text)"
            raise KgrecError(
                f"{self.name} is not {self.encoding or 'utf-8'} text: {error}. "
                f"Save it as UTF-8{flag * bool(self.encoding)}."
            ) from None
        except PermissionError:
            raise KgrecError(f"{self.path} may not be read. Check its permissions.") from None
        except _DAMAGE as error:
            raise damaged(self.name, error) from None


class Folder:
    """A folder or a zip archive, either of which may wrap its files in one more folder."""

    def __init__(self, path: Path | str, encoding: str = "") -> None:
        self.path = _existing(path)
        self.name = self.path.resolve().name if self.path.is_dir() else self.path.stem
        if self.path.is_dir():
            inner = sorted(self.path.glob("[!.]*"))
            if len(inner) == 1 and inner[0].is_dir():
                inner = sorted(inner[0].glob("[!.]*"))
            self.files = [File(each, None, encoding) for each in inner if each.is_file()]
        elif self.path.suffix.lower() == ".zip":
            self.files = [File(self.path, member, encoding) for member in _members(self.path)]
        else:
            raise KgrecError(f"{self.path} is a single file. Name its folder, or a zip archive.")

    def find(self, name: str) -> File | None:
        """The file of this name, compressed or not."""
        found = [file for file in self.files if file.unpacked_name.name.lower() == name.lower()]
        if len({file.name for file in found}) < len(found):
            raise KgrecError(f"{self.path} holds {name} twice. Unzip it and name one folder.")
        return found[0] if found else None

    def require(self, name: str) -> File:
        if file := self.find(name):
            return file
        raise self.lacks(name)

    def lacks(self, wanted: str) -> KgrecError:
        held = ", ".join(file.name for file in self.files[:8]) + ", …" * (len(self.files) > 8)
        return KgrecError(
            f"{self.path} has no {wanted} (it holds {held or 'no files'}). "
            "Name the folder or zip archive of the whole data set."
        )


def damaged(name: str, cause: object) -> KgrecError:
    return KgrecError(f"{name} is truncated or damaged ({cause}). Download or copy it again.")


def _existing(path: Path | str) -> Path:
    if not os.path.exists(path := Path(path).expanduser()):  # noqa: PTH110, as Path's may raise
        raise KgrecError(f"{path} does not exist, or may not be opened. Check the path.")
    if not (path.is_dir() or path.is_file()):
        raise KgrecError(f"{path} is a pipe or a device. Save the data to a file and name that.")
    return path


def _members(path: Path) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
    except (*_DAMAGE, ValueError) as error:
        raise damaged(path.name, error) from None
    # Not folders, nor the hidden twin that macOS adds to each file.
    return [entry for entry in entries if entry.filename.rpartition("/")[2][:1] not in "."]
