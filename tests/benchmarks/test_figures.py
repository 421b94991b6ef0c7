from benchmarks.figures import CpuTime


def test_what_a_host_withheld_is_a_share_of_the_time_that_was_wanted():
    before = CpuTime(used=100, withheld=50)
    assert CpuTime(used=130, withheld=60).withheld_since(before) == 0.25
    assert before.withheld_since(before) == 0
