import pytest

from reflectd.daemon.formats.dates import parse_time
from reflectd.daemon.formats.text_file import BadInput
from reflectd.store.days import iso_time


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(day, "2026-03-24T00:00:00Z") for day in ("2026/3/24", "24.03.2026", "24/03/2026", "3/24/2026", "20260324")],
        *[(day, "2026-03-24T00:00:00Z") for day in ("March 24th, 2026", "24-Mar-2026", "1774310400000")],
        *[
            (day, "2026-03-04T00:00:00Z")
            for day in ("2026/3/4", "2026年3月4日", "[[2026-03-04]]", "Wednes. March 4,2026")
        ],
        *[(day, "2026-03-04T00:00:00Z") for day in ("２０２６年３月４日", "Mar 4.2026", "4.3 2026", "- 2026-03-04:")],
        *[
            (day, "2026-03-04T00:00:00Z")
            for day in ("2026年3月4日(水)", "2026년 3월 4일 (수)", "4.3.2026 г.", "4º March 2026")
        ],
        ("24/03/2026 à 10:30", "2026-03-24T10:30:00Z"),
        ("4 Febr 2026", "2026-02-04T00:00:00Z"),
        ("2026:03:04 10:30:15", "2026-03-04T10:30:15Z"),
        ("Tue Mar 24 2026 10:11:12 GMT+0100", "2026-03-24T09:11:12Z"),
        ("24 Mar 2026 13:05 PM", "2026-03-24T13:05:00Z"),
        ("03.04.2026", "2026-04-03T00:00:00Z"),
        ("Tue, 24 Mar 2026 10:11:12 +0100", "2026-03-24T09:11:12Z"),
        ("3/24/2026 12:05 AM", "2026-03-24T00:05:00Z"),
        ("2026-03-24 10:11:12 UTC", "2026-03-24T10:11:12Z"),
    ],
)
def test_dates_are_read_as_they_were_meant(written, meant):
    assert iso_time(parse_time(written)) == meant


@pytest.mark.parametrize(
    "written",
    [
        "03/04/2026",
        "24/03/26",
        "2026-02-30",
        "46105",
        "yesterday",
        "Ju 4 2026",
        "Tue, May 2025",
        "24 March",
        "24 March 2026 10:11 CST",
        "4.3.2026 10:30 МСК",
        "2026年3月4日 下午3:05",
        "March 2026 #2",
        "4 marathon 2026",
    ],
)
def test_a_doubtful_date_is_refused(written):
    with pytest.raises(BadInput, match=written):
        parse_time(written)
