"""An endless series of coding sessions, made from a few task templates with random variations."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from runfall.demo.script import Call, Finish, Pause, Prompt, Say, Step, Story, Subagent, Think, Together
from runfall.demo.stories.calls import edit, failing_tests, green, lint, passing_tests, read
from runfall.demo.writers.transcript import Fetch, Mcp, Role, Search, Shell

_SUITE_SECONDS = {"shop": 22, "ledger": 48, "catalog": 13}


class Change(NamedTuple):
    """One line that has to change, and why."""

    subject: str
    path: str
    old: str
    new: str
    error: str

    @property
    def project(self) -> str:
        return self.path.partition("/")[0]

    @property
    def module(self) -> str:
        return PurePosixPath(self.path).stem

    @property
    def diff(self) -> str:
        return f"```diff\n- {self.old}\n+ {self.new}\n```"


_BUGS = (
    Change(
        "coupons that expire a day early",
        "shop/cart/coupons.py",
        "return today < coupon.last_day",
        "return today <= coupon.last_day",
        "CouponExpired: SPRING10 ended on 2026-04-30",
    ),
    Change(
        "duplicate webhook deliveries",
        "shop/payments/webhooks.py",
        "db.add(Delivery(event.id))",
        "db.execute(insert(Delivery).values(id=event.id).on_conflict_do_nothing())",
        "IntegrityError: duplicate key value violates unique constraint",
    ),
    Change(
        "the month-end report's time zone",
        "ledger/reports/monthly.py",
        "end = datetime.combine(last_day, time.max)",
        "end = datetime.combine(last_day, time.max, account.zone)",
        "TypeError: can't compare offset-naive and offset-aware datetimes",
    ),
    Change(
        "the missing last page of results",
        "catalog/api/paging.py",
        "pages = count // size",
        "pages = math.ceil(count / size)",
        "assert 4 == 5",
    ),
    Change(
        "the crash on an empty statement",
        "ledger/importer/statement.py",
        "opened = min(row.day for row in rows)",
        "opened = min((row.day for row in rows), default=None)",
        "ValueError: min() arg is an empty sequence",
    ),
    Change(
        "stale prices after an update",
        "catalog/pricing/cache.py",
        'key = f"price:{sku}"',
        'key = f"price:{sku}:{product.version}"',
        "assert Decimal('24.00') == Decimal('19.00')",
    ),
    Change(
        "overselling the last item",
        "shop/stock/reserve.py",
        "item = db.get(Item, sku)",
        "item = db.get(Item, sku, with_for_update=True)",
        "assert -1 >= 0",
    ),
)

_UPGRADES = (
    Change(
        "pydantic",
        "shop/api/schemas.py",
        "Order.from_orm(row)",
        "Order.model_validate(row)",
        "PydanticDeprecatedSince20: The `from_orm` method is deprecated",
    ),
    Change(
        "httpx",
        "ledger/banks/client.py",
        "httpx.Client(proxies=proxy)",
        "httpx.Client(proxy=proxy)",
        "TypeError: Client.__init__() got an unexpected keyword argument 'proxies'",
    ),
    Change(
        "Pillow",
        "catalog/images/thumbnails.py",
        "image.resize(size, Image.ANTIALIAS)",
        "image.resize(size, Image.LANCZOS)",
        "AttributeError: module 'PIL.Image' has no attribute 'ANTIALIAS'",
    ),
    Change(
        "pandas",
        "ledger/reports/cashflow.py",
        "frame = frame.append(totals)",
        "frame = pd.concat([frame, totals])",
        "AttributeError: 'DataFrame' object has no attribute 'append'",
    ),
    Change(
        "SQLAlchemy",
        "catalog/api/health.py",
        'db.execute("select 1")',
        'db.execute(text("select 1"))',
        "ObjectNotExecutableError: Not an executable object: 'select 1'",
    ),
)


def endless(random: Random) -> Iterator[Story]:
    """Yields sessions of a few chores each. No chore repeats until all have been used."""
    while True:
        chores = [
            *(make_story(bug, random) for bug in _BUGS for make_story in (_fix, _review, _trace)),
            *(make_story(upgrade, random) for upgrade in _UPGRADES for make_story in (_upgrade, _review)),
        ]
        random.shuffle(chores)
        while chores:
            session = chores.pop()
            related = [chore for chore in chores if chore.project == session.project]
            for chore in related[: random.randint(0, 3)]:
                chores.remove(chore)
                session = _followed_by(session, chore, random)
            yield session


def _followed_by(session: Story, chore: Story, random: Random) -> Story:
    steps = [*session.steps, Pause(random.uniform(8, 25)), *chore.steps]
    return replace(session, role=session.role if session.role == chore.role else "pair", steps=steps)


def _fix(bug: Change, random: Random) -> Story:
    title, ticket = f"Fix {bug.subject}", f"{bug.project.upper()}-{random.randint(2300, 2999)}"
    role: Role = random.choice(["pair", "worker"])
    steps: list[Step] = [
        Prompt(f"{title} ({ticket})"),
        Call(Mcp("sentry", "get_issue", {"issue": ticket}), bug.error, random.uniform(1, 5)),
        Together([_search(bug, random), read(bug.path, bug.old)]),
        _fails(bug, random),
        Think(f"The test fails just as the report says. The line to change is `{bug.old}`."),
        edit(bug.path, bug.old, bug.new),
    ]
    if random.random() < 0.5:
        steps.append(Call(Shell("mypy ."), green("Success: no issues found"), random.uniform(8, 30)))
    steps += [
        Together([_suite(bug, random), lint(random.uniform(0.3, 0.9))]),
        Finish(f"Fixed {ticket} with one line in `{bug.path}`:\n\n{bug.diff}\n\nThe whole suite passes."),
    ]
    if role == "pair":
        steps += [
            Pause(random.uniform(6, 25)),
            Prompt(random.choice(["Ship it.", "Good, push that.", "Commit and push, please."])),
            Call(
                Shell(f'git commit -am "{title}" && git push'),
                "1 file changed",
                4,
                approval=random.uniform(8, 45),
            ),
            Finish("Pushed."),
        ]
    return Story(title=title, role=role, project=bug.project, branch=f"fix/{ticket.lower()}", steps=steps)


def _upgrade(change: Change, random: Random) -> Story:
    package = change.subject.lower()
    title = f"Upgrade {change.subject}"
    steps: list[Step] = [
        Prompt(f"{title} and fix what breaks"),
        Call(Shell(f"uv sync --upgrade-package {package}"), green(f" + {package}"), random.uniform(4, 19)),
        _fails(change, random),
        Say("One failure. The release notes should say what replaces it."),
        Call(Fetch(f"https://{package}.example/changelog"), f"Use `{change.new}`.", random.uniform(2, 6)),
        _search(change, random),
        edit(change.path, change.old, change.new),
        _suite(change, random),
        Finish(f"{change.subject} is up to date. One call had to change:\n\n{change.diff}"),
    ]
    role: Role = random.choice(["pair", "worker"])
    return Story(title=title, role=role, project=change.project, branch=f"deps/{package}", steps=steps)


def _review(change: Change, random: Random) -> Story:
    number = random.randint(483, 990)
    angles = {
        "Check the tests": [read(f"tests/test_{change.module}.py", change.new), _suite(change, random)],
        "Look for missed callers": [_search(change, random), read(change.path, change.new)],
        "Read the history": [
            Call(Shell(f"git log -p -- {change.path}"), change.old, random.uniform(1, 4)),
            Call(Mcp("github", "search_issues", {"query": change.module}), "[]", random.uniform(3, 9)),
        ],
        "Check for slowdowns": [
            Call(Shell("make bench"), green("within 2% of main"), random.uniform(25, 70))
        ],
    }
    chosen = random.sample(sorted(angles), random.randint(2, 3))
    reviewers = [
        Subagent(
            angle, f"{angle} in pull request {number}.", [*angles[angle], Finish("Nothing to object to.")]
        )
        for angle in chosen
    ]
    table = "".join(f"| {angle} | fine |\n" for angle in chosen)
    steps: list[Step] = [
        Prompt(f"Review #{number} for me. It's about {change.subject}."),
        Call(Mcp("github", "get_pull_request", {"number": number}), change.diff, random.uniform(1, 4)),
        Together(reviewers),
        Finish(
            f"**#{number} is good to merge.**\n\n{change.diff}\n\n| Check | Verdict |\n| --- | --- |\n{table}"
        ),
    ]
    return Story(
        title=f"Review #{number} ({change.subject})", role="pair", project=change.project, steps=steps
    )


def _trace(bug: Change, random: Random) -> Story:
    commit, days = f"{random.getrandbits(28):07x}", random.randint(3, 60)
    errors = {"query": bug.error.partition(":")[0], "range": "90d"}
    bisect = f"git bisect run pytest -q tests/test_{bug.module}.py"
    steps: list[Step] = [
        Prompt(f"What brought in {bug.subject}? Don't change anything."),
        Together(
            [
                Call(
                    Mcp("grafana", "search_logs", errors),
                    f"first seen {days} days ago",
                    random.uniform(5, 16),
                ),
                Call(Shell(f"git blame {bug.path}"), f"{commit} {bug.old}", random.uniform(0.5, 2)),
            ]
        ),
        Think("Blame may only show who moved the line. Bisecting will make_story."),
        Call(Shell(bisect), f"{commit} is the first bad commit", random.uniform(40, 140)),
        Finish(f"Commit `{commit}`, {days} days ago. The logs agree. It added:\n\n```python\n{bug.old}\n```"),
    ]
    return Story(title=f"Trace {bug.subject}", role="worker", project=bug.project, steps=steps)


def _search(change: Change, random: Random) -> Call:
    found = f"{change.path}:{random.randint(12, 140)}:    {change.old}"
    return Call(Search(change.module), found, random.uniform(0.2, 0.9))


def _fails(change: Change, random: Random) -> Call:
    test = f"test_{change.module}"
    return failing_tests(test, change.error, random.uniform(4, 12), f"tests/{test}.py")


def _suite(change: Change, random: Random) -> Call:
    return passing_tests(
        random.randint(190, 230), _SUITE_SECONDS[change.project] * random.uniform(0.97, 1.03)
    )
