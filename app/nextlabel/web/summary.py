"""The report for a client: one HTML file with no script and no link, so that any mail reader shows it."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nextlabel.schemas.reports import ClassesReport, CostReport, ProgressReport

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters["figure"] = lambda value, digits=0: "\N{EN DASH}" if value is None else f"{value:,.{digits}f}"


def render_summary(name: str, cost: CostReport, progress: ProgressReport, classes: ClassesReport) -> str:
    curve = [(m.spent.cost, m.score) for m in progress.models if m.score is not None]
    return _TEMPLATES.get_template("summary.html").render(
        name=name,
        today=datetime.now(UTC).date(),
        cost=cost,
        progress=progress,
        classes=classes,
        curve=curve,
        most_spent=max((spent for spent, _ in curve), default=0) or 1,
        scores={model.round_id: model.score for model in progress.models},
    )
