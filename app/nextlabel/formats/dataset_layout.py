"""What sets of clouds and sets of drives share: a folder of files, their labels, and `splits.csv`."""

from collections.abc import Sequence
from pathlib import Path

from nextlabel.errors import InvalidInput
from nextlabel.formats.names import Names, loosely
from nextlabel.formats.tables import Table


def read_layout(
    folder: Path, noun: str, suffixes: Sequence[str], labels: str, known_splits: Sequence[str]
) -> tuple[dict[str, Path], dict[str, str]]:
    """Each file by name, and the split of each name in the order listed."""
    for part in (f"{noun}s", labels, "splits.csv"):
        if not (folder / part).exists():
            raise InvalidInput(
                f"{folder} has no {part}. A data set holds splits.csv, and either clouds/ with boxes.csv "
                "or drives/ with labels.csv."
            )
    paths: dict[str, Path] = {}
    for path in sorted((folder / f"{noun}s").glob("[!.]*")):
        if path.suffix.lower() in suffixes and paths.setdefault(path.stem, path) != path:
            raise InvalidInput(f"{paths[path.stem].name} and {path.name} are both called '{path.stem}'.")
    names = list(paths)
    file_names, split_names = Names(noun, names, suffixes), Names("split", known_splits)
    splits: dict[str, str] = {}
    for row in Table(folder / "splits.csv", [noun, "split"]):
        name, split = names[row.index(noun, file_names)], known_splits[row.index("split", split_names)]
        if splits.setdefault(name, split) != split:
            raise row.error(f"'{name}' is already in the split '{splits[name]}'")
    return paths, splits


def class_list(path: Path, columns: Sequence[str]) -> list[str]:
    """The distinct labels in order, each spelt as it first appears."""
    spellings: dict[str, str] = {}
    for row in Table(path, columns):
        spellings.setdefault(loosely(row.text("label")), row.text("label"))
    if not spellings:
        raise InvalidInput(f"{path} holds no labels.")
    return [spellings[key] for key in sorted(spellings)]
