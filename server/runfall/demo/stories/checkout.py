"""Work that goes well: parallel calls, nested subagents, a server in the background."""

from runfall.demo.script import (
    Anchor,
    Call,
    Finish,
    Pause,
    Prompt,
    Say,
    Story,
    Subagent,
    Think,
    Together,
    Watch,
)
from runfall.demo.stories.calls import edit, failing_tests, green, lint, passing_tests, read, write
from runfall.demo.writers.transcript import Fetch, Mcp, Search, Shell

_TOTAL = """\
def total(cart: Cart) -> Decimal:
    lines = [round(line.price * line.quantity * (1 + line.tax_rate), 2) for line in cart.lines]
    return sum(lines) - cart.discount
"""

_FIXED_TOTAL = """\
def total(cart: Cart) -> Decimal:
    # Round once, as the payment provider does.
    gross = sum(line.price * line.quantity * (1 + line.tax_rate) for line in cart.lines)
    return (gross - cart.discount).quantize(CENT, ROUND_HALF_UP)
"""

_ROUNDING_TEST = """\
def test_total_is_rounded_once():
    cart = Cart([Line(Decimal("4.99"), 1, VAT) for _ in range(3)])
    assert total(cart) == Decimal("17.81")
"""

_CSV_VIEW = """\
@router.get("/orders.csv")
def export_orders(since: date, db: Session) -> StreamingResponse:
    orders = db.scalars(select(Order).where(Order.placed >= since)).yield_per(500)
    return StreamingResponse(csv_rows(orders), media_type="text/csv")
"""

_REFUNDS = Subagent(
    "Check the refund path",
    "Do refunds compute their own total, or reuse the one that was charged? Report only.",
    [
        Call(Search("def refund"), "shop/payments/refunds.py:22:def refund(order, lines):", 0.3),
        read("shop/payments/refunds.py", "def refund(order, lines):\n    amount = order.charged_for(lines)"),
        passing_tests(31, 14.6, "tests/payments"),
        Finish("Refunds use `order.charged_for`, the amount that was really charged. They are **safe**."),
    ],
)

_CALLERS = Subagent(
    "Find other places that round money",
    "Find every place in shop/ that rounds an amount, and say which could disagree with the cart total.",
    [
        Call(
            Search(r"round\(|quantize\("),
            """
            shop/cart/totals.py:14:    lines = [round(line.price * line.quantity * (1 + line.tax_rate), 2)
            shop/invoices/render.py:58:        amount = round(line.gross, 2)
            shop/payments/refunds.py:31:    return amount.quantize(CENT)
            """,
            0.4,
        ),
        read("shop/invoices/render.py", "for line in order.lines:\n    amount = round(line.gross, 2)"),
        _REFUNDS,
        Finish("Only `shop/cart/totals.py` matters. Invoices round each line for display alone."),
    ],
)

_DAMAGE = Subagent(
    "Count the affected orders",
    "How many orders of the last 30 days failed with amount_mismatch, and by how much? Read only.",
    [
        Call(
            Mcp("postgres", "query", {"sql": "select count(*), max(abs(diff)) from payment_mismatches"}),
            '[{"count": 212, "max": "0.02"}]',
            7.8,
        ),
        Call(
            Shell("python scripts/replay_orders.py --days 30 --dry-run"),
            f"replayed 18,344 orders\n{green('212 differ')}, all with three or more lines",
            24.5,
        ),
        Finish("212 of 18,344 orders, off by at most 2 cents. All have three or more lines."),
    ],
)

CHECKOUT = Story(
    title="Fix the checkout total",
    role="pair",
    project="shop",
    branch="fix/checkout-rounding",
    window=6,
    steps=[
        Prompt("Is main green? I'm about to look at the payment errors."),
        Call(Shell("git pull --ff-only"), "Updating 4be1c07..9d03a6e\nFast-forward\n 6 files changed", 1.9),
        Together([passing_tests(214, 22.3), lint()]),
        Finish("Yes: **214 tests pass** and the linter is quiet."),
        Pause(95),
        Prompt("Some payments fail with amount_mismatch since Tuesday. Find out why and fix it."),
        Think(
            "A mismatch means our total and the provider's disagree. The error report should say by how much."
        ),
        Call(
            Mcp("sentry", "get_issue", {"issue": "SHOP-2291"}),
            '{"title": "amount_mismatch", "events": 212, "ours": "17.82", "theirs": "17.81"}',
            3.4,
        ),
        Say("We are one cent off, which smells of rounding. I'll read how the total is built."),
        Together(
            [
                read("shop/cart/totals.py", _TOTAL),
                Call(
                    Search("amount_mismatch"),
                    'shop/payments/charge.py:47:    if code == "amount_mismatch":',
                    0.7,
                ),
                Call(
                    Fetch("https://docs.payments.example/amounts#rounding"),
                    "Amounts are summed at full precision and rounded **once**, half up.",
                    4.6,
                ),
            ]
        ),
        write("tests/cart/test_rounding.py", _ROUNDING_TEST),
        failing_tests(
            "test_total_is_rounded_once", "assert Decimal('17.82') == Decimal('17.81')", 6.2, "tests/cart"
        ),
        Call(
            Shell("uvicorn shop.app:app --reload"),
            seconds=95,
            ending="background",
            watch=Watch("listening", "port 8000"),
        ),
        Say("Reproduced: we round every line, they round the sum. Let me see how far this reaches."),
        Anchor(-20),
        Together([_CALLERS, _DAMAGE]),
        edit("shop/cart/totals.py", _TOTAL, _FIXED_TOTAL),
        Together([passing_tests(215, 21.8), lint()]),
        Call(Shell("curl -s localhost:8000/api/carts/demo | jq .total"), '"17.81"', 0.9),
        Finish(
            """
            Fixed. We rounded **each line**, while the provider rounds **the sum**:

            | Cart | Before | Now | Provider |
            | --- | ---: | ---: | ---: |
            | 1 line at 4.99 | 5.94 | 5.94 | 5.94 |
            | 3 lines at 4.99 | 17.82 | 17.81 | 17.81 |

            ```python
            gross = sum(line.price * line.quantity * (1 + line.tax_rate) for line in cart.lines)
            return (gross - cart.discount).quantize(CENT, ROUND_HALF_UP)
            ```

            - 212 orders failed in the last 30 days, by at most 2 cents.
            - Refunds and invoices are not affected.
            - All 215 tests pass, with a new one in `tests/cart/test_rounding.py`.
            """
        ),
        Pause(18),
        Prompt("Nice. Open a PR."),
        Call(Shell('git commit -am "Round the cart total once"'), "2 files changed, 7 insertions(+)", 2.7),
        Call(Shell("git push -u origin HEAD"), " * [new branch] fix/checkout-rounding", 3.2, approval=14),
        Call(
            Mcp("github", "create_pull_request", {"title": "Round the cart total once"}),
            '{"number": 482}',
            2.6,
        ),
        Finish("Opened [#482](https://git.example/shop/pull/482)."),
    ],
)

EXPORT = Story(
    title="Add order export",
    role="pair",
    project="shop",
    branch="feature/order-export",
    steps=[
        Prompt("Accounting wants the orders as CSV. Add an admin endpoint, with a start date."),
        Together(
            [
                Call(Search("@router.get"), 'shop/admin/orders.py:19:@router.get("/orders")', 0.3),
                read("shop/orders/models.py", "class Order(Base):\n    placed: Mapped[datetime]"),
            ]
        ),
        Think("There are two million orders. Stream them rather than build the file in memory."),
        write("shop/admin/export.py", _CSV_VIEW),
        passing_tests(211, 21.6),
        Finish(f"Added `GET /admin/orders.csv?since=`. It streams its rows:\n\n```python\n{_CSV_VIEW}```"),
        Pause(240),
        Prompt("Excel shows garbage for umlauts"),
        edit("shop/admin/csv.py", "    yield header", "    yield codecs.BOM_UTF8\n    yield header"),
        passing_tests(212, 22.4),
        Finish("Excel only reads a CSV as UTF-8 if it begins with a byte order mark. It does now."),
        Pause(130),
        Prompt("Leave out cancelled orders, then commit."),
        edit("shop/admin/export.py", "Order.placed >= since", "Order.placed >= since, ~Order.cancelled"),
        Together([passing_tests(214, 22.0), lint()]),
        Call(
            Shell('git commit -am "Export orders as CSV"'),
            "3 files changed, 61 insertions(+)",
            2.4,
            approval=31,
        ),
        Finish("Committed. Cancelled orders are left out, and a test says so."),
    ],
)
