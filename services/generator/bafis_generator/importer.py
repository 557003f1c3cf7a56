"""The port through which an audit brings images, labels and spot checks into a study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bafis.core.measured import Measured
from bafis.core.ports import ImportRequest, ImportSummary, Upload
from bafis.core.progress import Progress
from bafis.core.shell import command_line
from bafis.core.study import Study
from bafis.core.suite import Suite
from bafis.core.summary import Skipped
from bafis.core.supplied_labels import LabelledImage
from bafis.core.tables import Naming
from bafis_generator.importing import metadata
from bafis_generator.importing.importer import import_images
from bafis_generator.importing.layout import Layout
from bafis_generator.importing.storing import skipped_files
from bafis_generator.importing.uploads import import_uploads
from bafis_generator.labels import columns
from bafis_generator.labels.labels_file import LabelFile, labels_name, read_labels
from bafis_generator.labels.placing import place_labels
from bafis_generator.labels.storing import label_findings, store_labels, write_labels
from bafis_generator.labels.truth import TruthFile, read_truth, write_truth


@dataclass(frozen=True)
class CheckedFiles:
    request: ImportRequest
    suite: Suite
    naming: Naming
    labelled: Sequence[LabelFile]
    checked: Sequence[TruthFile]

    @property
    def labels(self) -> str | None:
        return labels_name(self.request.labels) if self.request.labels else None

    def add_images(self, study: Study, progress: Progress) -> None:
        request = self.request
        import_images(
            study,
            request.images,
            suite=self.suite,
            defaults=request.defaults,
            progress=progress,
            layout=request.layout,
            naming=self.naming,
            tables_in_use=[*request.labels, *request.truth, *request.other_tables],
        )

    def add_labels(self, study: Study, progress: Progress) -> None:
        layout = self.request.layout
        used_layout = imported = bool(self.request.images)
        with study.engine.begin() as connection:
            if source := self.labels:
                with progress.step("Storing the labels"):
                    placed = place_labels(
                        connection,
                        self.labelled,
                        self.suite,
                        progress,
                        layout=layout,
                        just_imported=imported,
                    )
                    write_labels(connection, source, placed.images, placed.findings)
                used_layout |= placed.used_layout
            if self.checked:
                with progress.step("Storing the spot check"):
                    write_truth(connection, self.checked, progress)
        if layout and not used_layout:
            progress.warn(
                f"{command_line('--layout', layout)} is not used: it describes the paths of "
                "images being imported, or paths in --labels whose rows leave something unknown."
            )


class Importer:
    roles: Collection[str] = frozenset({*metadata.ROLES, *columns.ROLES})

    def read(
        self, request: ImportRequest, suite: Suite, naming: Naming, progress: Progress
    ) -> CheckedFiles:
        if request.layout is not None:
            Layout(request.layout)  # refuses a pattern that can't be read
        labelled = []
        if request.labels:
            with progress.step("Reading the labels"):
                labelled = read_labels(
                    request.labels, suite, request.defaults, naming, request.attributes
                )
        checked = read_truth(request.truth, suite, naming, request.attributes)
        return CheckedFiles(request, suite, naming, labelled, checked)

    def add_uploads(
        self, study: Study, uploads: Sequence[Upload], suite: Suite, progress: Progress
    ) -> tuple[ImportSummary, list[int | None]]:
        return import_uploads(study, uploads, suite=suite, progress=progress)

    def add_labelled(self, study: Study, source: str, labelled: Sequence[LabelledImage]) -> None:
        store_labels(study, source, labelled, just_imported=False)

    def label_findings(self, study: Study, source: str) -> Measured:
        return label_findings(study, source)

    def skipped(self, study: Study) -> list[Skipped]:
        return skipped_files(study)
