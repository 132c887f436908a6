"""Every kind of cloud file, by its ending."""

from pathlib import Path, PurePath

from nextlabel.errors import InvalidInput
from nextlabel.formats.clouds.arrays import NpyFile, ScanFile
from nextlabel.formats.clouds.base import CloudFile
from nextlabel.formats.clouds.e57 import E57File
from nextlabel.formats.clouds.las import LasFile
from nextlabel.formats.clouds.pcd import PcdFile
from nextlabel.formats.clouds.ply import PlyFile
from nextlabel.formats.clouds.text import TextFile

__all__ = ["SUFFIXES", "TEXT_SUFFIXES", "CloudFile", "open_cloud"]

TEXT_SUFFIXES = (".xyz", ".pts", ".csv", ".txt", ".tsv", ".asc")
_READERS: dict[str, type[CloudFile]] = {
    ".las": LasFile,
    ".laz": LasFile,
    ".copc": LasFile,
    ".pcd": PcdFile,
    ".ply": PlyFile,
    ".e57": E57File,
    ".bin": ScanFile,
    ".npy": NpyFile,
    **dict.fromkeys(TEXT_SUFFIXES, TextFile),
}
SUFFIXES = tuple(_READERS)


def open_cloud(path: Path, name: str | None = None, unit: str | None = None, z_unit: str | None = None) -> CloudFile:
    """`name` tells the kind of file, and is what messages call it. `unit` and `z_unit` overrule the file."""
    name = name or path.name
    reader = _READERS.get(PurePath(name).suffix.lower())
    if reader is None:
        raise InvalidInput(f"{name} is not a kind of cloud that can be read: use {', '.join(SUFFIXES)}.")
    return reader(path, name, unit, z_unit)
