"""The `[incidents]` section."""

from datetime import date

from pydantic import BaseModel, Field


class Allowed(BaseModel, extra="forbid", frozen=True):
    number: str = Field(pattern=r"[^\s*+]")  # a final * stands for any further digits
    until: date | None = None  # the last day, in UTC, of the calls it covers


class IncidentSettings(BaseModel, extra="forbid", frozen=True):
    severity: float = Field(default=2.0, ge=1, le=1e6)  # times the alert threshold
    cool_down_hours: float = Field(default=24.0, gt=0, le=1e6)
    allow: tuple[str | Allowed, ...] = Field(default=(), max_length=10_000)
