"""What makes a cell a good time, number, word or call, and the reason when it is not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_cluster.records.fields import Field
from stream_cluster.records.layouts import InputSettings, Layout, simplify
from stream_cluster.records.parsing import values
from stream_cluster.records.parsing.times import EITHER_ORDER, times, with_dates
from stream_cluster.records.parsing.values import Floats, Mask, mask

MAX_VALUE = 1e15
MAX_DURATION = 31 * 86_400
MAX_TEXT = 256  # bytes of a phone number or a category


def _meanings(yes: str, no: str) -> dict[str, float]:
    return dict.fromkeys(yes.split(), 1.0) | dict.fromkeys(no.split(), 0.0)


FLAGS = _meanings("true t yes y on 1", "false f no n off 0")
OUTCOMES = _meanings(
    "true yes y answered answer completed connected",
    "false no n noanswer unanswered notanswered missed busy failed congestion cancel canceled "
    "cancelled rejected",
)
DIRECTIONS = _meanings(
    "inbound incoming in i received missed mt mtc true yes inboundcall incomingcall missedcall "
    "trunkingoriginating",
    "outbound outgoing out o dialled dialed mo moc false no outboundcall outgoingcall internal",
)


@dataclass
class Conversion:
    """The typing of one set of rows. A row keeps the first reason that it is rejected for."""

    cells: dict[str, pa.Array]  # by role or field
    reasons: pa.Array  # null for a good row
    layout: Layout
    settings: InputSettings
    calls: bool

    def __post_init__(self) -> None:
        self.size = len(self.reasons)
        self.bad = mask(self.reasons.is_valid())

    def column(self, role: str) -> pa.Array:
        return self.cells[role] if role in self.cells else pa.nulls(self.size, pa.string())

    def reject(self, rows: Mask, problem: str, role: str | None = None) -> None:
        rows = rows & ~self.bad
        if not rows.any():
            return
        if role is None:
            reasons = pa.repeat(problem, int(rows.sum()))
        else:
            shown = pc.utf8_slice_codeunits(values.text(self.column(role).filter(rows)), 0, 40)
            reasons = pc.binary_join_element_wise(f'{role} "', shown, f'" {problem}', "")
        self.reasons = pc.replace_with_mask(self.reasons, pa.array(rows), reasons)
        self.bad = self.bad | rows

    def check(self, role: str, result: Floats, kind: str, required: bool | Mask) -> None:
        """Reject the rows that have no result, unless their cell is empty and may be."""
        unread = np.isnan(result)
        if not unread.any():
            return
        empty = unread.copy()
        if role in self.cells:
            empty[unread] = values.blank(self.cells[role].filter(unread))
        self.reject(empty & required, f"{role} is missing")
        self.reject(unread & ~empty, f"is not {kind}", role)

    def doubt(self, role: str, result: Floats, pattern: str, problem: str) -> None:
        if role in self.cells and np.isnan(result).any():
            unread = values.only(self.cells[role], np.isnan(result))
            self.reject(values.matches(values.text(unread), pattern), problem, role)

    def time(self, role: str, required: bool) -> Floats:
        cells, settings = self.column(role), self.settings
        if role == "time" and "date" in self.cells and cells is not self.cells["date"]:
            cells = self.cells[role] = with_dates(cells, self.cells["date"])
        result = times(cells, settings.timezone, settings.date_order, self.calls)
        if settings.date_order is None:
            problem = "could be day-first or month-first: set input.date_order"
            self.doubt(role, result, EITHER_ORDER, problem)
        self.check(role, result, "a date and time", required)
        return result

    def number(self, role: str, required: bool) -> Floats:
        result = np.full(self.size, np.nan)
        if role in self.cells:
            result = values.numbers(self.cells[role], self.settings.decimal)
        self.doubt(role, result, values.EITHER_COMMA, "has two readings: set input.decimal")
        self.check(role, result, "a number", required)
        result *= self.layout.scale.get(role, 1)
        self.reject(abs(result) > MAX_VALUE, f"is past the limit of {MAX_VALUE:g}", role)
        return result

    def short(self, role: str, cells: pa.Array) -> None:
        too_long = mask(pc.greater(pc.binary_length(cells), MAX_TEXT))
        self.reject(too_long, f"is longer than {MAX_TEXT} bytes", role)

    def party(self, role: str) -> pa.Array:
        numbers = values.phone_numbers(self.column(role))
        if values.holds(numbers, ".,{["):
            rounded = values.matches(numbers, r"^\d[.,]\d+[eE]\+?\d+$")
            self.reject(rounded, "was rounded by a spreadsheet: save the column as text", role)
            self.reject(values.matches(numbers, r'^(\{|\[["\d{\]])'), "is not one number", role)
        self.short(role, numbers)
        return numbers

    def words(self, role: str, meanings: Mapping[str, float]) -> Floats:
        if role not in self.cells:
            return np.full(self.size, np.nan)
        return values.words(self.cells[role], meanings)

    def call(self, needs_cost: bool) -> dict[str, pa.Array]:
        layout = self.layout
        inbound = self.words("direction", DIRECTIONS | {simplify(w): 1 for w in layout.inbound})
        sided = "subscriber" in layout.columns
        if (sided or "direction" in self.settings.columns) and not layout.inbound:
            self.check("direction", inbound, "a known direction: set input.inbound", sided)
        if sided:
            ours, theirs = self.party("subscriber"), self.party("other")
            caller = pc.if_else(inbound == 1, theirs, ours)
            callee = pc.if_else(inbound == 1, ours, theirs)
        else:
            caller, callee = self.party("caller"), self.party("callee")
        self.reject(
            mask(caller.is_null()) & mask(callee.is_null()), "caller and callee are missing"
        )

        answered = self.answered()
        scale = layout.scale.get("duration", 1)
        duration = values.durations(self.column("duration"), self.settings.decimal, scale)
        self.doubt("duration", duration, values.EITHER_COMMA, "has two readings: set input.decimal")
        self.check("duration", duration, "a number of seconds or H:MM:SS", answered != 0)
        self.reject(duration < 0, "is negative", "duration")
        self.reject(duration > MAX_DURATION, "is longer than 31 days", "duration")
        duration = np.where(duration > 0, duration, 0.0)
        # Some providers write a charge as a negative amount.
        cost = abs(self.number("cost", needs_cost))
        return {
            "caller": caller.fill_null(""),
            "callee": callee.fill_null(""),
            "duration": duration,
            "answered": np.where(np.isnan(answered), duration > 0, answered == 1),
            "inbound": inbound == 1,
            "cost": _nullable(cost),
        }

    def answered(self) -> Floats:
        """1 or 0 by the outcome, or else by the time of the answer. NaN where neither says."""
        answered = self.words("answered", OUTCOMES)
        if "answer_time" in self.cells:
            cells = self.cells["answer_time"]
            open_ = np.isnan(answered) & mask(cells.is_valid())
            if open_.any():
                never = r'(?i)^[\s"]*(|0[-0:. ]*|1970-01-01.*|null|false|no|\\n)[\s"]*$'
                answered[open_] = ~values.matches(cells.filter(open_).cast(pa.string()), never)
        return answered

    def field(self, field: Field) -> pa.Array:
        if field.kind == "number":
            return _nullable(self.number(field.name, field.required))
        if field.kind == "time":
            return _nullable(self.time(field.name, field.required))
        if field.kind == "flag":
            flags = self.words(field.name, FLAGS)
            self.check(field.name, flags, "yes or no", field.required)
            return _nullable(flags).cast(pa.bool_())
        cells = values.text(self.column(field.name))
        if field.choices:
            choices = pa.array(field.choices)
            known = values.tidy(choices)
            index = values.per_distinct(
                cells, lambda distinct: values.floats(pc.index_in(values.tidy(distinct), known))
            )
            self.check(field.name, index, f"one of {', '.join(field.choices[:12])}", field.required)
            return choices.take(_nullable(index).cast(pa.int32()))
        cells = values.only(cells, mask(pc.not_equal(cells, "")))
        self.reject(mask(cells.is_null()) & field.required, f"{field.name} is missing")
        self.short(field.name, cells)
        return cells


def _nullable(numbers: Floats) -> pa.Array:
    return pa.array(numbers, mask=np.isnan(numbers))
