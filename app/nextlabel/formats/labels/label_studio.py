"""Label Studio's JSON export, with one choice an image."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from nextlabel.formats.labels.named import Format, LabelFile, NamedClass

CONTROL, IMAGE = "label", "image"  # the names of the tags in the labelling interface


def choice_result(label: str, control: str = CONTROL, image: str = IMAGE) -> list[dict[str, Any]]:
    return [{"from_name": control, "to_name": image, "type": "choices", "value": {"choices": [label]}}]


def chosen(annotation: Any) -> str | None:
    """None for an annotation that was skipped or left empty."""
    results = [] if annotation.get("was_cancelled") else annotation["result"]
    if other := next((each["type"] for each in results if each["type"] not in ("choices", "textarea")), None):
        raise ValueError(f"it has a result of type {other}, and only choices can be imported")
    choices = [str(choice) for each in results for choice in each["value"].get("choices", [])]
    if len(choices) > 1:
        raise ValueError(f"it has several choices ({', '.join(choices)}), and a frame has one class")
    return choices[0] if choices else None


def _named(task: Any, where: str) -> Iterator[NamedClass]:
    """Ground truth overrules other annotations. Those that are left must agree, which the import checks."""
    data, annotations = task["data"], task.get("annotations", [])
    image = str(data.get(IMAGE) or task.get("file_upload") or next(iter(data.values())))
    frame = int(data["frame"]) if "drive" in data and "frame" in data else None
    for annotation in [each for each in annotations if each.get("ground_truth")] or annotations:
        if label := chosen(annotation):
            yield NamedClass(label, None if frame is None else str(data["drive"]), frame, image, where=where)


def _read(files: Sequence[LabelFile]) -> list[NamedClass]:
    found: list[NamedClass] = []
    for file in files:
        with file.reading("Label Studio JSON"):
            content = file.json()
            for number, task in enumerate(content if isinstance(content, list) else [content], start=1):
                found += _named(task, f"{file.name}, task {task.get('id', number)}")
    return found


def label_studio_text(labels: Iterable[NamedClass]) -> Iterator[str]:
    yield "["
    for number, each in enumerate(labels):
        result = {"result": choice_result(each.label)}
        answer = {"annotations": [result]} if each.score is None else {"predictions": [result | {"score": each.score}]}
        data = {IMAGE: each.image, "drive": each.drive, "frame": each.frame}
        yield "," * bool(number) + "\n" + json.dumps({"data": data} | answer)
    yield "\n]\n"


FORMAT = Format(
    ".json",
    lambda text: (
        '"from_name"' in text or '"was_cancelled"' in text or ('"annotations"' in text[:2000] and '"data"' in text)
    ),
    _read,
)
