"""Which of an audit's questions its labels answer. They may have been imported for others."""

from collections.abc import Sequence

from bafis.core.attributes import Attribute, with_asked
from bafis.core.errors import InputError
from bafis.core.labelled import ReaderRun
from bafis.core.measured import Measured
from bafis.core.questions.question import Asked
from bafis.core.study import Study
from bafis.core.study.frames import supplied_attributes
from bafis.core.study.label_columns import (
    definition,
    label_columns,
    newest_labels,
    only_whole_images,
)
from bafis.core.study.stored_audit import last_face_source
from bafis.core.tables.names import loose_key

AGAIN = "Pass the file again with --labels"


def kept_image_labels(study: Study) -> str | None:
    """Labels of whole images serve later audits too, until a judge has answered in their place."""
    labels = newest_labels(study)
    if labels is None or not only_whole_images(study, labels):
        return None
    judged = {one.attribute.name for one in last_face_source(study).asked if one.by == "judge"}
    return None if judged & label_columns(study, labels).read.keys() else labels


def label_answers(
    study: Study, supplied: ReaderRun | None, asked: Sequence[Attribute], judge: str | None
) -> tuple[list[Asked], Measured]:
    """Also gives what the summary should say of the labels, where the faces are not theirs."""
    if not (supplied and supplied.source and (labels := supplied.source.labels)):
        return [], Measured()
    columns, warnings = label_columns(study, labels), []
    # A column that was read counts even if none of its cells could be used: its fix is --value.
    given = supplied_attributes(study, labels) | columns.read.keys() if asked else set()
    for name, one in with_asked(asked).items():
        if columns.read.get(name, definition(one)) != definition(one):
            of, *classes = columns.read[name]
            problem = (
                f"{labels} was imported with another {name} (of each {of}: {', '.join(classes)})."
            )
            if one in asked:
                raise InputError(problem, f"{AGAIN}, so that it is read for this one.")
            warnings.append(f"{problem} Its other classes are left out. Repeat that audit's --ask.")
        elif one in asked and name not in given and (file := columns.unread.get(loose_key(name))):
            problem = f"The column {name} of {file} was not read: no --ask named it at the import."
            if judge is None:
                raise InputError(problem, f"{AGAIN}, or name who answers instead with --judge.")
            warnings.append(f"{problem} To use it in place of the judge, {AGAIN.lower()}.")
    found = [
        Asked(a, "labels", supplied.source.name, labels=labels) for a in asked if a.name in given
    ]
    own = supplied.measured() if only_whole_images(study, labels) else Measured()
    return found, Measured.joined([own, Measured(warnings=warnings)])
