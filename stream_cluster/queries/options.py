"""What a query may be asked. The names are the command line's and the HTTP API's alike."""

import math
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from stream_cluster import times
from stream_cluster.errors import UsageError
from stream_cluster.settings import ClusterCount, Duration, explain

MAX_LIMIT = 10_000


def _cursor(text: object) -> tuple[float, int]:
    time, _, row = str(text).partition("_")
    try:
        if math.isfinite(float(time)) and 0 <= int(row) < 2**63:
            return float(time), int(row)
    except ValueError:
        pass
    raise ValueError("should be the `next` of the page before")


def cursor(time: float, row: int) -> str:
    return f"{time!r}_{row}"


_TEXT = WithJsonSchema({"type": "string"})
Instant = Annotated[float, BeforeValidator(times.instant), _TEXT]
Cursor = Annotated[Any, BeforeValidator(_cursor), _TEXT]


class Span(BaseModel, extra="forbid", frozen=True):
    """A span of event time; by default all of it. Frozen, so that it can key a cache."""

    last: Annotated[Duration, _TEXT] | None = None
    start: Instant | None = Field(None, alias="from")
    end: Instant | None = Field(None, alias="to")

    @model_validator(mode="after")
    def _one_span(self) -> Self:
        if self.last is not None and (self.start, self.end) != (None, None):
            raise ValueError("give last, or from and to, but not both")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise ValueError("from should be before to")
        return self


class ClusterOptions(Span):
    k: ClusterCount | None = None


class MicroOptions(ClusterOptions):
    limit: int = Field(1000, ge=1, le=10 * MAX_LIMIT)


class ChangeOptions(ClusterOptions):
    versus_from: Instant | None = None
    versus_to: Instant | None = None

    @model_validator(mode="after")
    def _whole_versus(self) -> Self:
        start, end = self.versus_from, self.versus_to
        if (start, end) != (None, None) and (start is None or end is None or start >= end):
            raise ValueError("give both versus_from and versus_to, the first before the second")
        return self


class PageOptions(Span):
    limit: int = Field(100, ge=1, le=MAX_LIMIT)
    after: Cursor | None = None


class AlertOptions(PageOptions):
    caller: str | None = Field(default=None, max_length=1000)
    incident: str | None = None


Options = TypeVar("Options", bound=Span)


def parse(kind: type[Options], **given: Any) -> Options:
    """Options from users' text, by field name. None is not given."""
    fields = kind.model_fields
    try:
        return kind.model_validate(
            {fields[name].alias or name: text for name, text in given.items() if text is not None}
        )
    except ValidationError as error:
        raise UsageError(f"Wrong option: {explain(error.errors())}.") from None
