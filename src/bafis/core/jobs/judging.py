"""What an audit job asks of judges. Stored jobs fix these field names."""

from pydantic import BaseModel

from bafis.core.attributes import Attribute


class JudgeRequest(BaseModel):
    judge: str | None  # as --judge names it; a worker only compares it with its own
    attributes: list[Attribute]
    confirmed: int = 0  # how many paid requests the submitter has agreed to


class JudgePlan(BaseModel):
    """In the job's request, under the name of the judge stage."""

    requests: list[JudgeRequest]
    labels: str | None  # the supplied labels, if the faces are theirs
    as_paper: bool
