"""Spellings of times, durations, amounts and phone numbers."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading.logs import CASES, START, read, save

from stream_cluster.errors import Failure

GOOD = {"start": str(START), "caller": "1", "callee": "2", "duration": "3", "cost": "4"}


def column(folder, name, *cells, mark="\t", **settings):
    """Read a log whose rows differ only in one column, in the order of the file."""
    rows = [GOOD, *((GOOD | {name: cell}).values() for cell in cells)]
    result = read(save(folder, "".join(mark.join(row) + "\n" for row in rows)), **settings)
    result.records.sort(key=lambda record: record["position"])
    return result


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-13T22:41:42Z",
        "2026-03-13 22:41:42",
        "2026-03-14T00:41:42+02:00",
        "2026-03-14 04:11:42.000 +0530",
        "2026-03-13 17:41:42-05",
        "2026-03-13 22:41:42,000",
        "2026-03-13 22:41:42 UTC",
        "2026-03-13 10:41:42 PM",
        "2026/3/13 22:41:42",
        "13.03.2026 22:41:42",
        "13/03/26 22:41:42",
        "3/13/2026 10:41:42\u202fPM",
        "13-Mar-2026 22:41:42",
        "March 13, 2026 10:41:42 pm",
        "Fri, 13 Mar 2026 22:41:42 +0000",
        "Fri, 13 Mar 2026 17:41:42 EST",
        "Fri Mar 13 23:41:42 +0100 2026",
        "Fri Mar 13 22:41:42 2026",
        "15:41:42 PDT 2026-03-13",
        "Fri Mar 13 2026 23:41:42 GMT+0100 (Central European Standard Time)",
        "2026-03-13 22:41:42 +0000 UTC",
        "20260313 22:41:42",
        "20260313224142",
        "20260313T224142Z",
        "1773441702",
        "1773441702000",
        "1773441702000000",
        "1.773441702e+09",
        "46094.945625",
    ],
)
def test_one_instant_in_many_spellings(tmp_path, spelling):
    assert column(tmp_path, "start", spelling)["time"] == [START]
    assert column(tmp_path, "start", "junk", spelling)["time"] == [START]


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-02-30 10:00",
        "2026-03-13 25:00",
        "2026-03-13 22:4",
        "13:00",
        "0",
        "inf",
        "",
        "0000-00-00",
        "9999-01-01",
        "2026-03-13 22:41 IST",
        "2026-03-13 13:41 PM",
        "1.77344E+12",
        "13 Marx 2026",
    ],
)
def test_what_is_not_a_time_is_rejected(tmp_path, spelling):
    assert list(column(tmp_path, "start", str(START), spelling).reasons) == [3]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    moments=st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2069, 1, 1)), min_size=1),
    form=st.sampled_from(["%d/%m/%Y %H:%M:%S", "%d %b %y %I:%M:%S %p", "%Y%m%d%H%M%S", "%c"]),
)
def test_times_agree_with_the_standard_library(tmp_path_factory, moments, form):
    cells = [moment.strftime(form) for moment in moments]
    result = column(tmp_path_factory.mktemp("log"), "start", *cells, date_order="day-first")
    assert result["time"] == [m.replace(tzinfo=UTC, microsecond=0).timestamp() for m in moments]


def test_a_zone_applies_only_to_times_that_have_none(tmp_path):
    cells = str(START), "2026-03-13T22:41:42Z", "2026-03-14T00:41:42+02:00", "2026-03-13 23:41:42"
    for some in (cells, *((cell,) for cell in cells)):
        assert set(column(tmp_path, "start", *some, timezone="Europe/Berlin")["time"]) == {START}


def test_clock_changes_follow_the_stated_rule(tmp_path):
    local = "2026-10-25 02:30:10", "2026-03-29 02:30:00"
    utc = "2026-10-25 00:30:10", "2026-03-29 01:00:00"
    expected = column(tmp_path, "start", *utc)["time"]
    assert column(tmp_path, "start", *local, timezone="Europe/Berlin")["time"] == expected


def test_dates_that_could_be_either_way_round_are_never_guessed():
    path = CASES / "ambiguous-dates.csv"
    with pytest.raises(Failure, match=r"'start'.*date_order"):
        read(path)
    for order, first in ("day-first", (4, 3)), ("month-first", (3, 4)):
        assert (
            read(path, date_order=order)["time"][0]
            == datetime(2026, *first, 9, tzinfo=UTC).timestamp()
        )


def test_one_date_far_down_the_file_decides_the_order(tmp_path):
    result = column(tmp_path, "start", *["03/04/2026 09:00"] * 9000, "03/13/2026 09:00")
    assert result["time"][0] == datetime(2026, 3, 4, 9, tzinfo=UTC).timestamp()
    with pytest.raises(Failure, match="date_order"):
        column(tmp_path, "start", "03/04/2026 09:00", "03/13/2026 09:00", "13/03/2026 09:00")


def test_durations(tmp_path):
    cells = (
        "65",
        "65.0",
        "6.5e1",
        "0:01:05",
        "01:05",
        "1m 5s",
        "65 sec",
        "0 days 00:01:05",
        " 65",
        "\uff16\uff15",
    )
    assert column(tmp_path, "duration", *cells)["duration"] == [65] * len(cells)
    bad = "-1", "NaN", "inf", "", "about 5", "1:75", "1773441702"
    assert len(column(tmp_path, "duration", "1", *bad).rejects) == len(bad)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "1,234", "$0.50", "", "n/a"], [1234.5, 1234, 0.5, None, None]),
        (["1.234,50", "1,234", "1.234", "0,50 €", "1 234,5"], [1234.5, 1.234, 1234, 0.5, 1234.5]),
        (["1.234"], [1.234]),
    ],
)
def test_amounts(tmp_path, cells, expected):
    assert column(tmp_path, "cost", *cells)["cost"] == expected


def test_a_mark_that_could_be_either_is_never_guessed(tmp_path):
    for cell, mark in ("1,234", "\t"), ("1.234", ";"):
        with pytest.raises(Failure, match=r"'cost'.*decimal"):
            column(tmp_path, "cost", cell, mark=mark)
    assert column(tmp_path, "cost", "1,234", decimal=",")["cost"] == [1.234]


def test_phone_numbers_stay_text(tmp_path):
    numbers = ["007", "+447700900123", "s", "*60", "", "sip:a@b.example", "1e5"]
    result = column(tmp_path, "callee", *numbers, "200.0", "4.477E+11", "9" * 300)
    assert result["callee"] == [*numbers, "200"]
    assert "rounded by a spreadsheet" in result.reasons[10]
    assert "longer than 256 bytes" in result.reasons[11]


def test_what_other_programs_put_around_a_number_is_dropped(tmp_path):
    cells = '="007"', "'007", "\\+44", "NULL", "\\N", "Nan"
    assert column(tmp_path, "callee", *cells)["callee"] == ["007", "007", "+44", "", "", "Nan"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Duration (min)", "2"),
        ("Minutes", "0:02:00"),
        ("durationMs", "120000"),
        ("Duration (h:mm)", "0:02"),
        ("Duration (mm:ss)", "02:00"),
        ("Duration (hh:mm:ss)", "120"),
    ],
)
def test_a_duration_is_in_the_unit_that_its_name_gives(tmp_path, name, cell):
    path = save(tmp_path, f"start,caller,callee,{name}\n{START},1,2,{cell}\n")
    assert read(path)["duration"] == read(path, columns={"duration": name})["duration"] == [120]


def test_a_time_whose_name_says_utc_is_not_local(tmp_path):
    path = save(tmp_path, "Start Time (UTC),caller,callee,duration\n2026-03-13 22:41:42,1,2,3\n")
    assert read(path, timezone="Asia/Tokyo")["time"] == [START]


@pytest.mark.parametrize(
    "cells", ["20260313,64142", "13.03.2026,06.41.42", "2026-03-13 00:00:00,6:41:42 AM"]
)
def test_a_date_and_a_time_of_day_apart(tmp_path, cells):
    path = save(tmp_path, f"date,time,caller,callee,duration\n{cells},1,2,3\n")
    assert read(path)["time"] == [START - 16 * 3600]


def test_a_direction_is_understood_or_rejected(tmp_path):
    def directions(name, *cells, **settings):
        rows = "".join(f"{START + i},1,2,3,{cell}\n" for i, cell in enumerate(cells))
        return read(save(tmp_path, f"start,caller,callee,duration,{name}\n{rows}"), **settings)

    cells = "Inbound External", "outbound-api", "", "Eingehend"
    result = directions("direction", *cells)
    assert result["inbound"] == [True, False, False]
    assert "input.inbound" in result.reasons[5]
    assert directions("direction", *cells, inbound="Eingehend")["inbound"][3]
    assert directions("type", "voice", "Incoming")["inbound"] == [False, True]
    assert directions("inbound", "0", "1")["inbound"] == [False, True]
    assert directions("answered", "0", "1")["answered"] == [False, True]
