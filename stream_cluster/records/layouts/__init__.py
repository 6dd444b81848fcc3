"""Layouts say which column holds what. The TOML files in this folder are the built-in ones."""

import codecs
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
)

from stream_cluster.errors import UsageError

FOLDER = Path(__file__).parent
Choices = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Columns(BaseModel):
    """What a layout file and the `[input]` section have in common."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    names: tuple[str, ...] = Field(
        default=(), description="Column names, for a file with no header."
    )
    columns: dict[str, Choices] = Field(
        default={}, description="For each role or feature, its column, or several to try in order."
    )
    scale: dict[str, PositiveFloat] = Field(
        default={}, description="For each role or feature, a factor: 60 for a duration in minutes."
    )
    inbound: Choices = Field(
        default=(), description="Further directions that mean an inbound call."
    )


class Layout(Columns):
    name: str = ""
    widths: tuple[int, int] | None = None  # fewest and most cells in a row with no header
    signature: tuple[str, ...] = ()  # a header with all of these is this layout
    patterns: dict[str, re.Pattern[str]] = {}  # so are rows with no header whose cells match these
    skip: re.Pattern[str] | None = None  # lines that are not records
    refuse: str | None = None  # why a file with this signature is not a call log


class InputSettings(Columns):
    """The `[input]` section. What it says about columns overrides the layout."""

    format: str | None = Field(
        default=None, description="A layout's name, or the path of a layout file."
    )
    time: str | None = Field(default=None, description="The column that holds each record's time.")
    timezone: str = Field(
        default="UTC", description="The zone of local hours and of times with none."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        default=None, description="How to read 03/04/2026 when the file does not show."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, for reading 1,234 when the file does not show."
    )
    encoding: str = Field(default="utf-8", description="The encoding of text files.")
    delimiter: str | None = Field(
        default=None,
        pattern=r"^[\t -!#-/:-@^|~]$",
        description="The separator, if not , ; | or tab.",
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{zone!r} is not a time zone such as Europe/London") from None
        return zone

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "text".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding such as cp1252") from None
        return codecs.lookup(encoding).name

    def layouts(self, calls: bool) -> list[Layout]:
        """The layouts that input may have, most specific first, with these settings applied."""
        if self.format:
            found = [load(self.format)]
        elif not calls:
            found = [Layout(name="table")]
        elif self.names:
            found = [load("plain")]
        else:
            known = [load(name) for name in built_in() if name != "plain"]
            found = [layout for layout in known if layout.signature or layout.patterns] + [
                load("plain")
            ]
        return [self._over(layout) for layout in found]

    def _over(self, layout: Layout) -> Layout:
        time = {"time": (self.time,)} if self.time else {}
        return layout.model_copy(
            update={
                "names": self.names or layout.names,
                "widths": None if self.names else layout.widths,
                "columns": layout.columns | self.columns | time,
                "scale": layout.scale | self.scale,
                "inbound": layout.inbound + self.inbound,
            }
        )


def built_in() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load(name: str) -> Layout:
    """A built-in layout by its name, or a user's by its path."""
    path = FOLDER / f"{name.lower()}.toml" if name.lower() in built_in() else Path(name)
    if not path.is_file():
        usable = ", ".join(known for known in built_in() if not load(known).refuse)
        raise UsageError(f"There is no format {name!r}. Give one of {usable}, or a layout file.")
    try:
        return Layout.model_validate({"name": path.stem} | _toml(path.read_text("utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise UsageError(f"Correct {key} in the layout {path}: {first['msg']}.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"The layout {path} cannot be read as TOML: {error}.") from None


_toml = cache(tomllib.loads)


@lru_cache(4096)
def simplify(name: str) -> str:
    """A name without the case, spaces and punctuation that people vary."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def find(choices: Iterable[str], names: Sequence[str]) -> list[str]:
    """The names that are among `choices`, best choice first, and exact spellings before others."""
    simple = [simplify(name) for name in names]
    found = []
    for choice in choices:
        wanted = simplify(choice)
        alike = [name for name, key in zip(names, simple, strict=True) if key == wanted]
        found += sorted(alike, key=lambda name: (name != choice, name))
    return list(dict.fromkeys(found))
