"""Sending files in parts. Whatever has arrived is not sent again, so running it again resumes it."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import httpx

from nextlabel.client.http import ApiError, Connection
from nextlabel.errors import InvalidInput
from nextlabel.formats import images
from nextlabel.formats.gathering import SCANS, source_files
from nextlabel.schemas.uploads import UploadRead

Progress = Callable[[int, int], None]  # bytes done, and in all
_TRIES = 6


def _as_drive(folder: Path, members: Sequence[str], out: Path) -> Path:
    """The same images always make the same zip, so that sending it resumes."""
    with ZipFile(out, "w") as archive:
        for member in members:
            archive.writestr(ZipInfo(member), (folder / member).read_bytes())
    return out


def files_in(paths: Sequence[Path], suffixes: Sequence[str], scratch: Path) -> list[tuple[Path, str]]:
    """Each file, and each source below a folder, with the path that it is known by. A folder of images is one drive."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append((path, path.name))
            continue
        inside = sorted(each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file())
        if not (wanted := source_files(inside, suffixes)):
            raise InvalidInput(f"{path} holds no file that the project takes: use {', '.join(suffixes)}.")
        if all(each.lower().endswith(images.SUFFIXES) for each in wanted):
            found.append((_as_drive(path, wanted, scratch / str(len(found))), f"{path.resolve().name}.zip"))
            continue
        folder = f"{path.resolve().name}/" * (len(paths) > 1)
        found += [(path / each, folder + each) for each in wanted + [SCANS] * (SCANS in inside)]
    if empty := next((path for path, _ in found if not path.stat().st_size), None):
        raise InvalidInput(f"{empty} is empty.")
    return found


def send_files(api: Connection, project_id: int, files: Sequence[tuple[Path, str]], progress: Progress) -> list[int]:
    """Returns the uploads' ids."""
    total, done, ids = sum(path.stat().st_size for path, _ in files), 0, []
    for path, name in files:
        size = path.stat().st_size
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            upload = api.post(f"/projects/{project_id}/uploads", UploadRead, filename=name, size=size, sha256=digest)
            for left, number in zip(range(len(upload.missing), 0, -1), upload.missing, strict=True):
                progress(done + max(size - left * upload.part_bytes, 0), total)
                file.seek(number * upload.part_bytes)
                _send_part(api, f"/uploads/{upload.id}/parts/{number}", file.read(upload.part_bytes))
        progress(done := done + size, total)
        ids.append(upload.id)
    return ids


def _send_part(api: Connection, path: str, content: bytes) -> None:
    for attempt in range(1, _TRIES + 1):
        try:
            api.request("PUT", path, files={"file": ("part", content)})
            return
        except (httpx.TransportError, ApiError) as error:
            if attempt == _TRIES or (isinstance(error, ApiError) and error.status not in (502, 503, 504)):
                raise
            time.sleep(2**attempt / 4)
