"""A few seconds of the soak, with a cache small enough to turn over in that time."""

from soak import soak


def test_short_soak(start_lapsed, record_property):
    record_property("soak", soak(start_lapsed("-m", 8), seconds=12, seed=1))
