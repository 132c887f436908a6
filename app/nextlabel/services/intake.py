"""What every new source goes through, whether it came alone or among many."""

from pathlib import PurePath

from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Project, Sheet, Source, Stream
from nextlabel.errors import Conflict, InvalidInput
from nextlabel.formats import clouds, drive
from nextlabel.geometry.scans import pose_matrix
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Intake
from nextlabel.schemas.streams import StreamStatus
from nextlabel.services.projects import require_kind
from nextlabel.services.uploads import StoredFile

SUFFIXES = {Kind.POINT_CLOUD: clouds.SUFFIXES, Kind.IMAGE: drive.SUFFIXES}
_FOR_CLOUDS = {"survey", "unit", "z_unit", "sequence", "time", "pose"}


def check_intake(project: Project, intake: Intake, *, many: bool) -> None:
    given = intake.model_dump(exclude_none=True).keys()
    if "sample_rate" in given:
        require_kind(project, Kind.IMAGE, "a sample rate")
    for name in sorted(given & _FOR_CLOUDS):
        require_kind(project, Kind.POINT_CLOUD, f"the field {name}")
    if intake.survey and given & {"sequence", "time", "pose"}:
        raise InvalidInput("A survey's sheets share one map, so they have no sequence, time or pose.")
    if given & {"time", "pose"} and (many or not intake.sequence):
        raise InvalidInput("time and pose describe one scan of a sequence. For many scans, add a scans.csv.")
    if intake.pose:
        pose_matrix(intake.pose)


def check_suffix(project: Project, filename: str) -> None:
    suffixes = list(dict.fromkeys([*SUFFIXES[project.kind], ".zip"]))
    if PurePath(filename).suffix.lower() not in suffixes:
        raise InvalidInput(
            f"{filename} is not a kind of file that {project.kind} projects take: use {', '.join(suffixes)}."
        )


def new_source(project: Project, name: str, file: StoredFile, intake: Intake) -> Source:
    """Unsaved."""
    default_rate = drive.DEFAULT_VIDEO_RATE if drive.is_video(file.filename) else 0
    return Source(
        project_id=project.id,
        name=name,
        filename=file.filename,
        file_key=file.key,
        digest=file.digest,
        split=intake.split,
        sample_rate=default_rate if project.kind == Kind.IMAGE and intake.sample_rate is None else intake.sample_rate,
        sequence=intake.sequence,
        time=intake.time,
        pose=pose_matrix(intake.pose) if intake.pose else None,
    )


def source_with(session: Session, project_id: int, digest: str) -> Source | None:
    sources = select(Source).filter_by(project_id=project_id).limit(1)
    return session.scalar(sources.filter_by(digest=digest)) or session.scalar(
        sources.join(Sheet).where(Sheet.digest == digest)
    )


def recognise(session: Session, project_id: int, digest: str, name: str, intake: Intake) -> Source | None:
    """The source that already holds this very file, which then answers to `name` too. Hold the project's lock."""
    source = source_with(session, project_id, digest)
    if source is None:
        return None
    has = {"split": source.split, "sample_rate": source.sample_rate, "sequence": source.sequence, "time": source.time}
    has |= {"survey": source.name if source.sheets else None}
    if source.units:
        has |= {"unit": source.units["name"], "z_unit": source.units["z_name"] or source.units["name"]}
    for field, value in intake.model_dump(exclude_none=True).items():
        if has.get(field, value) != value:
            raise Conflict(
                f"'{name}' is the same file as '{source.name}' (source {source.id}), whose {field} is {has[field]}, "
                f"not {value}. Change or delete that source."
            )
    if name not in source.all_names():
        require_free_name(session, project_id, name)
        source.aliases = [*source.aliases, name]
    return source


def require_free_name(session: Session, project_id: int, name: str) -> None:
    """A stream that has yet to close has a claim on its name."""
    sources = select(Source.id).filter_by(project_id=project_id, name=name)
    sheets = select(Source.id).filter_by(project_id=project_id).join(Sheet).where(Sheet.name == name)
    streams = select(Stream.id).filter_by(project_id=project_id, name=name).where(Stream.status != StreamStatus.CLOSED)
    for kind, query in (("source", sources), ("source", sheets), ("stream", streams)):
        if taken_by := session.scalar(query.limit(1)):
            raise Conflict(f"The project already has a {kind} called '{name}' ({kind} {taken_by}).")
