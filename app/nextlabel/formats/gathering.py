"""Which of many files are sources, and what each is called. A zip, a folder and a bucket all go by this."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from nextlabel.formats import images, video
from nextlabel.formats.archives import is_visible

SCANS = "scans.csv"
_ALSO_FOR_NOTES = (".txt", ".csv", ".tsv")
_NOTES = re.compile(
    r"(.*/)?((label(s|_\d)?|calib|imagesets|oxts)/.*|"
    r"(scans|boxes|labels|splits|classes|frame_list|poses|times|timestamps\w*|calib\w*|readme|licen[cs]e|source)\.\w+)"
)


def source_files(paths: Sequence[str], suffixes: Collection[str]) -> list[str]:
    """Text that is named or placed like labels or notes is passed over, and so are images beside videos."""
    found = {path: PurePosixPath(path.lower().replace("\\", "/")) for path in paths if is_visible(path)}
    found = {path: each for path, each in found.items() if each.suffix in (*suffixes, ".zip")}
    stems = {each.stem for each in found.values() if each.suffix not in _ALSO_FOR_NOTES}
    has_videos = any(each.suffix in video.SUFFIXES for each in found.values())
    return [
        path
        for path, each in found.items()
        if not (each.suffix in _ALSO_FOR_NOTES and (each.stem in stems or _NOTES.fullmatch(str(each))))
        and not (has_videos and each.suffix in images.SUFFIXES)
    ]


def source_names(paths: Sequence[str]) -> list[str]:
    """Each file's stem or, where stems repeat, its stem after the folders that tell them apart."""
    parts = [PurePosixPath(path.replace("\\", "/")).with_suffix("").parts for path in paths]
    stems = Counter(each[-1] for each in parts)
    repeated = [each[:-1] for each in parts if stems[each[-1]] > 1]
    shared = set.intersection(*map(set, repeated)) if repeated else set()
    return [
        "-".join(
            [*(folder for folder in each[:-1] if folder not in shared), each[-1]] if stems[each[-1]] > 1 else each[-1:]
        )
        for each in parts
    ]
