from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from sampling.traffic.turn_files import read_turns


def read(*times):
    text = "query,answer,at\n" + "".join(f'Oil?,2 L,"{at}"\n' for at in times)
    return [turn.at for turn in read_turns(text.encode(), filename="log.csv")]


@pytest.mark.parametrize(
    "written",
    [
        *("2026-03-25T14:30:00Z", "2026-03-25 15:30 +01:00", "2026/3/25 14:30", "25/03/2026 14:30", "3/25/26 2:30 PM"),
        *("25.03.2026 14:30:00", "25-Mar-2026 14:30", "March 25, 2026 2:30 pm", "Wed, 25 Mar 2026 14:30:00 GMT"),
        *("25.03.26, 15:30 GMT+1", "1774449000", "1774449000000", "46106.6041666667", "46106,6041666667"),
        *("202603251430", "20260325143000"),
    ],
)
def test_a_time_is_read_as_programs_and_spreadsheets_write_it(written):
    assert read(written) == [datetime(2026, 3, 25, 14, 30, tzinfo=UTC)]


@given(
    st.integers(1_600_000_000, 1_900_000_000).map(lambda seconds: datetime.fromtimestamp(seconds, UTC)),
    st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%m-%Y %H:%M", "%d.%m.%Y %H:%M", "%Y/%m/%d %H:%M"]),
)
def test_one_row_shows_the_order_of_day_and_month_for_the_whole_file(moment, shape):
    found = read(moment.strftime(shape), datetime(2026, 3, 25, tzinfo=UTC).strftime(shape))
    assert found[0] == moment.replace(second=0, microsecond=0)


@pytest.mark.parametrize("times", [["01/02/2026"], ["01/02/2026", "25/03/2026", "03/25/2026"]])
def test_a_date_that_could_be_two_days_is_refused(times):
    with pytest.raises(Refused, match=r"row 2: at: .* the day or the month comes first"):
        read(*times)


@pytest.mark.parametrize("written", ["14:30", "March 2026", "5", "31/02/2026", "26/03/01", "2026-03-25 14:30 CST"])
def test_what_is_no_whole_date_is_refused(written):
    with pytest.raises(Refused, match=f"row 2: at: “{written}”"):
        read(written)
