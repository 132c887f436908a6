"""Finding the known name that a typed one means."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from nextlabel.errors import InvalidInput

_NAMES_LISTED = 10


def loosely(name: str) -> str:
    """Without what typing and spreadsheets change: case, composed accents, leading zeros and spacing."""
    folded = "_".join(unicodedata.normalize("NFC", name).casefold().split())
    return folded.lstrip("0") or "0" if folded.isdecimal() else folded


class Names:
    """Exact names win. Otherwise a loose match counts when there is only one."""

    def __init__(
        self, kind: str, known: Sequence[str], suffixes: Sequence[str] = (), former: Mapping[str, int] = {}
    ) -> None:
        self._kind, self.known, self._suffixes = kind, known, suffixes
        self._exact = dict(former) | {name: index for index, name in enumerate(known)}
        self._loose: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(known):
            self._loose[loosely(name)].append(index)

    def index(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        matches = self._loose.get(loosely(name), [])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InvalidInput(f"'{name}' could be the {self._kind} {' or '.join(self.known[i] for i in matches)}")
        if PurePath(name).suffix.lower() in self._suffixes:
            return self.index(PurePath(name).stem)
        listed = ", ".join(self.known[:_NAMES_LISTED]) + (", ..." if len(self.known) > _NAMES_LISTED else "")
        raise InvalidInput(f"unknown {self._kind} '{name}' (known: {listed or 'none yet'})")
