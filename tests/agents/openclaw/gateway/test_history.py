from runfall.agents.openclaw.gateway.history import fetch, row_key


class History:
    def __init__(self, count, *, pages):
        self.rows = [{"role": "assistant" if n % 2 else "toolResult", "timestamp": n} for n in range(count)]
        self.pages, self.asked, self.session = pages, [], "one"
        self.after_each = lambda: None

    async def __call__(self, params):
        self.asked.append(dict(params))
        end = len(self.rows) - params.get("offset", 0)
        start = max(end - params["limit"], 0)
        paging = {"hasMore": start > 0, "nextOffset": len(self.rows) - start} if self.pages else {}
        answer = {"sessionId": self.session, "messages": self.rows[start:end], **paging}
        self.after_each()
        return answer


async def test_all_pages_are_joined_once_though_rows_are_added_meanwhile():
    history = History(2500, pages=True)
    expected = list(history.rows)
    history.after_each = lambda: history.rows.append({"role": "user", "timestamp": len(history.rows)})
    fetched = await fetch(history, None, None)
    assert (fetched.rows, fetched.complete) == (expected, True)


async def test_a_gateway_that_cannot_page_gives_its_last_rows_without_stray_results():
    history = History(1500, pages=False)
    fetched = await fetch(history, None, None)
    assert (fetched.rows, fetched.complete, history.asked) == (history.rows[501:], False, [{"limit": 1000}])


async def test_only_as_much_is_asked_for_as_reaches_the_last_row_read():
    for behind, requests in [(3, 1), (300, 2), (1200, 3)]:
        history = History(2500, pages=True)
        fetched = await fetch(history, "one", row_key(history.rows[-behind - 1]))
        assert (fetched.rows, fetched.continues, len(history.asked)) == (
            history.rows[-behind:],
            True,
            requests,
        )


async def test_the_last_row_read_does_not_count_in_another_session():
    history = History(30, pages=True)
    fetched = await fetch(history, "an older one", row_key(history.rows[-2]))
    assert (fetched.rows, fetched.continues) == (history.rows, False)


async def test_longer_text_is_asked_for_only_where_the_gateway_says_that_it_cut_some():
    history = History(2, pages=True)
    history.rows[0]["__openclaw"] = {"truncated": True}
    await fetch(history, None, None)
    assert ["maxChars" in params for params in history.asked] == [False, True]
