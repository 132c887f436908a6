"""A project's classes. Labels store their index, so renaming one changes no label."""

from collections.abc import Mapping, Sequence

from nextlabel.db.tables import Project
from nextlabel.errors import InvalidInput
from nextlabel.formats.archives import safe_name
from nextlabel.formats.names import Names
from nextlabel.schemas.projects import ClassSpec, require_distinct


def class_names(project: Project) -> Names:
    """Former names still match, so that a renaming refuses no work in progress."""
    return Names(
        "class",
        project.classes,
        former={safe_name(name): index for index, name in enumerate(project.classes)} | project.former_classes,
    )


def class_indices(project: Project, labels: Sequence[str]) -> list[int]:
    names = class_names(project)
    try:
        return [names.index(label) for label in labels]
    except InvalidInput as error:
        raise InvalidInput(f"label: {error}.") from None


def change_classes(project: Project, renamed: Mapping[str, str], added: Sequence[ClassSpec]) -> None:
    names, former = list(project.classes), dict(project.former_classes)
    for index, new in zip(class_indices(project, list(renamed)), renamed.values(), strict=True):
        former[names[index]], names[index] = index, new
    names += [each.name for each in added]
    try:
        require_distinct([ClassSpec(name=name) for name in names])
    except ValueError as error:
        raise InvalidInput(f"classes: {error}.") from None
    for index, name in enumerate(names):
        if former.get(name, index) != index:
            raise InvalidInput(
                f"'{name}' still stands for '{names[former[name]]}' in earlier work. Choose another name."
            )
    project.classes, project.former_classes = names, former
    project.class_sizes = [*project.class_sizes, *(each.size for each in added)]
