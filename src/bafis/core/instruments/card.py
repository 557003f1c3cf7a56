"""An instrument's card: where its weights are, and how to feed and read them."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from bafis.core.attributes import ATTRIBUTES, attributes_of
from bafis.core.summary import InstrumentUsed

Role = Literal["detector", "attributes", "face_quality"]
Layout = Literal["yolov8-face", "centerface", "classifier", "embedding-norm", "score"]

LAYOUTS: dict[Role, tuple[Layout, ...]] = {
    "detector": ("yolov8-face", "centerface"),
    "attributes": ("classifier",),
    "face_quality": ("embedding-norm", "score"),
}
ROLES = tuple(LAYOUTS)
BUILT_IN_ROLES: tuple[Role, ...] = ("detector", "attributes")
DETECTOR_STRIDE = 32
KEYWORD_FIELDS = ("role", "layout", "channels", "attribute", "labels", "activation")

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Digest = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[0-9a-fA-F]{64}$")
]
Address = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^https?://\S+$")]
Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Point = tuple[Fraction, Fraction]


class Section(BaseModel):
    # A misspelt key must not quietly leave its default in force.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator(*KEYWORD_FIELDS, mode="before", check_fields=False)
    @classmethod
    def _as_keyword(cls, value: object) -> object:
        """Networks' own docs write "RGB" and "Latino Hispanic"."""
        if isinstance(value, list | tuple):
            return [cls._as_keyword(item) for item in value]
        return "_".join(value.lower().split()) if isinstance(value, str) else value


class Weights(Section):
    """A file, or places to download from: the hub first, then each address."""

    file: Path | None = None  # relative to the card in TOML; absolute once read
    hub_repo: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    hub_file: Words | None = None
    urls: tuple[Address, ...] = ()

    @model_validator(mode="after")
    def _has_one_kind_of_place(self) -> Self:
        if self.file and "\0" in str(self.file):
            raise ValueError("file is no file name")
        if (self.hub_repo is None) != (self.hub_file is None):
            raise ValueError("hub_repo and hub_file go together")
        if (self.file is not None) == bool(self.hub_repo or self.urls):
            raise ValueError("give either file, or hub_repo and hub_file and/or urls")
        return self


class Input(Section):
    """The network takes (pixel - mean) / std, with pixels of 0..255, in `channels` order."""

    size: int = Field(ge=8, le=4096)
    channels: Literal["rgb", "bgr"] = "rgb"
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[Positive, Positive, Positive] = (1.0, 1.0, 1.0)


class Alignment(Section):
    """Eyes, nose tip and mouth corners go to size * (template + padding) / (1 + 2 * padding)."""

    template: tuple[Point, Point, Point, Point, Point]
    padding: float = Field(default=0.0, ge=0, le=2)

    @model_validator(mode="after")
    def _has_five_points(self) -> Self:
        if len(set(self.template)) < len(self.template):
            raise ValueError("the template's five points must differ")
        return self


class Output(Section):
    """One attribute: len(labels) values of the network's output number `output`, from `offset`."""

    attribute: str
    labels: tuple[str, ...]
    output: int = Field(default=0, ge=0)
    offset: int = Field(default=0, ge=0)
    activation: Literal["softmax", "none"] = "softmax"

    @field_validator("attribute")
    @classmethod
    def _is_of_a_face(cls, name: str) -> str:
        if name not in attributes_of("face"):
            raise ValueError(f"must be one of {', '.join(attributes_of('face'))}")
        return name

    @model_validator(mode="after")
    def _has_known_classes(self) -> Self:
        attribute = ATTRIBUTES[self.attribute]
        choices = [classes for classes in (attribute.classes, attribute.coarse_classes) if classes]
        if sorted(self.labels) not in map(sorted, choices):
            wanted = "; or ".join(", ".join(classes) for classes in choices)
            raise ValueError(f"labels must be these, in the network's order: {wanted}")
        return self


class Card(Section):
    name: Words
    role: Role
    source: Words
    licence: Words
    sha256: Digest
    layout: Layout
    stand_in: bool = False
    min_score: float = Field(default=0.5, gt=0, lt=1)
    nms_iou: float = Field(default=0.45, gt=0, le=1)
    weights: Weights
    input: Input
    alignment: Alignment | None = None
    outputs: tuple[Output, ...] = ()

    @model_validator(mode="after")
    def _suits_its_role(self) -> Self:
        if self.layout not in LAYOUTS[self.role]:
            layouts = " or ".join(LAYOUTS[self.role])
            raise ValueError(f"the layout for the role {self.role} must be {layouts}")
        if self.role == "detector":
            self._check_detector()
        elif self.role == "attributes":
            self._check_classifier()
        elif self.outputs or not self.alignment:
            raise ValueError("a face-quality network needs [alignment] and has no [[outputs]]")
        return self

    def _check_detector(self) -> None:
        if self.alignment or self.outputs:
            raise ValueError("a detector has no [alignment] and no [[outputs]]")
        if self.input.size % DETECTOR_STRIDE:
            raise ValueError(f"a detector's input size must be a multiple of {DETECTOR_STRIDE}")

    def _check_classifier(self) -> None:
        if not (self.alignment and self.outputs):
            raise ValueError("a classifier needs [alignment] and at least one [[outputs]]")
        if len({part.attribute for part in self.outputs}) < len(self.outputs):
            raise ValueError("an attribute has more than one [[outputs]]")
        places = [
            (part.output, part.offset + step)
            for part in self.outputs
            for step in range(len(part.labels))
        ]
        if len(set(places)) < len(places):
            raise ValueError("two [[outputs]] read the same values; set their output or offset")

    def describe(self) -> InstrumentUsed:
        return InstrumentUsed(
            name=self.name,
            role=self.role,
            source=self.source,
            licence=self.licence,
            digest=self.sha256,
            stand_in=self.stand_in,
        )
