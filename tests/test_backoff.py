from runfall.backoff import Backoff


def test_delays_double_up_to_the_longest_and_start_again_after_a_reset():
    backoff = Backoff(1, 5)
    assert [backoff.next_delay() for _ in range(5)] == [1, 2, 4, 5, 5]
    assert backoff.failures == 5
    backoff.reset()
    assert (backoff.failures, backoff.next_delay()) == (0, 1)


def test_jitter_shortens_a_delay_by_up_to_half_however_many_failures_there_were():
    backoff = Backoff(8, 8, jitter=True)
    delays = {backoff.next_delay() for _ in range(2000)}
    assert len(delays) > 1
    assert 4 <= min(delays) <= max(delays) <= 8
