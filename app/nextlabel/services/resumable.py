"""Files that are sent in parts, so that a broken upload goes on from where it stopped."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Upload, UploadPart, now
from nextlabel.errors import Conflict, InvalidInput, NotFound, TooLarge
from nextlabel.schemas.uploads import PART_BYTES, UploadCreate, UploadRead
from nextlabel.services import intake
from nextlabel.services.backend import Backend, backend_of, delete_after_commit
from nextlabel.services.rows import get
from nextlabel.services.uploads import StoredFile

KEPT_FOR = timedelta(days=7)


def begin(session: Session, project_id: int, request: UploadCreate) -> Upload:
    """Beginning the same file again finds the parts that have come."""
    project, limit = get(session, Project, project_id, lock=True), backend_of(session).settings.max_upload_bytes
    intake.check_suffix(project, request.filename)
    if request.size > limit:
        raise TooLarge(f"{request.filename} is larger than the limit of {limit:,} bytes.")
    fields = {"project_id": project_id, "digest": request.sha256, "size": request.size, "filename": request.filename}
    upload = session.scalar(select(Upload).filter_by(**fields)) or Upload(**fields)
    upload.touched_at = now()
    session.add(upload)
    session.flush()
    return upload


def missing_parts(session: Session, upload: Upload) -> list[int]:
    """None, for a file that the project already has."""
    if intake.source_with(session, upload.project_id, upload.digest):
        return []
    return sorted(set(range(math.ceil(upload.size / PART_BYTES))).difference(part.number for part in upload.parts))


def present(session: Session, upload: Upload) -> UploadRead:
    missing = missing_parts(session, upload)
    return UploadRead(id=upload.id, filename=upload.filename, size=upload.size, part_bytes=PART_BYTES, missing=missing)


def add_part(session: Session, upload_id: int, number: int, file: StoredFile) -> Upload:
    upload = get(session, Upload, upload_id, lock=True)
    expected = min(PART_BYTES, upload.size - number * PART_BYTES)
    if file.size != expected:
        raise InvalidInput(f"Part {number} of {upload.filename} must be {max(expected, 0):,} bytes, not {file.size:,}.")
    if earlier := next((part for part in upload.parts if part.number == number), None):
        delete_after_commit(session, earlier.file_key)
        earlier.file_key = file.key
    else:
        upload.parts.append(UploadPart(number=number, file_key=file.key))
    upload.touched_at = now()
    return upload


def require_whole(session: Session, project_id: int, upload_ids: Sequence[int]) -> None:
    for upload_id in upload_ids:
        upload = session.get(Upload, upload_id)
        if upload is None or upload.project_id != project_id:
            raise NotFound(f"Project {project_id} has no upload {upload_id}.")
        if missing := missing_parts(session, upload):
            raise Conflict(f"{upload.filename} lacks {len(missing):,} parts, the first being number {missing[0]}.")
        upload.touched_at = now()


def content(backend: Backend, upload: Upload) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for part in upload.parts:
        digest.update(piece := backend.storage.path(part.file_key).read_bytes())
        yield piece
    if digest.hexdigest() != upload.digest:
        with backend.write() as session:
            discard(session, get(session, Upload, upload.id))
        raise InvalidInput(f"The parts of {upload.filename} do not have its sha256. Send it again.")


def discard(session: Session, upload: Upload) -> None:
    delete_after_commit(session, *(part.file_key for part in upload.parts))
    session.delete(upload)


def discard_stale(session: Session) -> None:
    for upload in session.scalars(select(Upload).where(Upload.touched_at < now() - KEPT_FOR).limit(100)).all():
        discard(session, upload)
