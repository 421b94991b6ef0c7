"""Work that needs a person: an approval, a loop, a hang, a wrong turn, two agents in one file."""

from runfall.demo.script import Anchor, Call, Finish, Pause, Prompt, Say, Story, Think, Together, Watch
from runfall.demo.stories.calls import bold, edit, green, passing_tests, read, red, slow, write
from runfall.demo.writers.transcript import Fetch, Mcp, Search, Shell

_SECRET = """\
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata:
  name: api-keys
  namespace: staging
"""

KEYS = Story(
    title="Rotate the staging keys",
    role="pair",
    project="infra",
    branch="chore/rotate-keys",
    window=1,
    steps=[
        Prompt("The staging API keys expire on Friday. Rotate them."),
        Together(
            [
                read("staging/secrets.yaml", _SECRET),
                Call(
                    Shell("kubectl -n staging get secrets"),
                    "NAME       TYPE     AGE\napi-keys   Opaque   87d",
                    2.8,
                ),
            ]
        ),
        Say("I'll remove the old secret first, then create the new one."),
        Call(Shell("kubectl -n staging delete secret api-keys"), approval=16, ending="denied"),
        Pause(21),
        Prompt("No, that takes staging down. Add the new keys beside the old ones, then roll the pods."),
        Think("Right: both keys must be valid while the pods roll, and the old one is revoked afterwards."),
        Call(Shell("./scripts/mint-key staging | kubeseal -o yaml"), _SECRET, 11.4),
        edit("staging/secrets.yaml", "  name: api-keys", "  name: api-keys\n  labels: {generation: '8'}"),
        Call(Shell("kubectl diff -f staging/secrets.yaml"), green("+    generation: '8'"), 6.3),
        Anchor(-52),
        Call(
            Shell("kubectl apply -f staging/secrets.yaml"),
            "sealedsecret/api-keys configured",
            3.1,
            approval=90,
        ),
        Call(
            Shell("kubectl -n staging rollout status deploy/api"),
            'Waiting for 2 of 3 replicas...\ndeployment "api" successfully rolled out',
            41,
        ),
        Call(Fetch("https://staging.shop.example/healthz"), '{"ok": true, "key_generation": 8}', 1.2),
        Finish(
            """
            Staging runs on the new keys, and was never down.

            1. Generation 8 is live on all three pods.
            2. Generation 7 still works. To revoke it:

            ```sh
            ./scripts/revoke-key staging 7
            ```
            """
        ),
    ],
)


def _migration_fails(seconds: float) -> Call:
    error = red('psycopg.errors.UniqueViolation: could not create unique index "entries_reference_key"')
    output = (
        f"Running upgrade 7c1e -> 9f42, unique references\n{error}\nmake: *** [Makefile:31: migrate] Error 1"
    )
    return Call(Shell("make migrate"), output, seconds, exit_code=2)


IMPORTER = Story(
    title="Port the bank importer to the new schema",
    role="worker",
    project="ledger",
    branch="importer-v2",
    window=4,
    steps=[
        Prompt("Port the bank importer to the new schema"),
        Call(Search("legacy_entries"), "ledger/importer/bank.py:40:    db.insert(legacy_entries, rows)", 0.3),
        read("ledger/importer/bank.py", "def store(rows):\n    db.insert(legacy_entries, rows)"),
        passing_tests(96, 34, "tests/importer"),
        edit(
            "ledger/importer/bank.py", "    db.insert(legacy_entries, rows)", "    db.upsert(entries, rows)"
        ),
        write(
            "migrations/9f42_unique_references.py",
            'op.create_unique_constraint(None, "entries", ["reference"])',
        ),
        _migration_fails(27),
        Think("The database container may still have been starting. Try again."),
        _migration_fails(26),
        Call(Shell("docker compose restart db"), "Container ledger-db-1  Started", 12),
        _migration_fails(28),
        Anchor(-14),
        Think("Perhaps a connection from before the restart held a lock. Once more."),
        _migration_fails(27),
        Say("It fails the same way each time, so it is the data and not the database."),
        Call(
            Mcp(
                "postgres",
                "query",
                {"sql": "select reference, count(*) from entries group by 1 having count(*) > 1"},
            ),
            '[{"reference": "", "count": 1204}]',
            24,
        ),
        Call(
            Shell("git log -S reference --oneline -- ledger/importer"), "e02b7d1 Import cash withdrawals", 19
        ),
        edit(
            "migrations/9f42_unique_references.py",
            "op.create_unique_constraint(",
            "op.execute(BLANK_REFERENCES_TO_NULL)\nop.create_unique_constraint(",
        ),
        Call(Shell("make migrate"), green("Running upgrade 7c1e -> 9f42, unique references"), 29),
        passing_tests(96, 33, "tests/importer"),
        Finish(
            "The importer writes to `entries` now. The migration first turns 1,204 empty references "
            "(cash withdrawals) into `NULL`, as they broke the unique index."
        ),
    ],
)

_BROWSER_TESTS = Shell("npm run test:e2e")
_BROWSER_TESTS_PASS = f"Running 14 tests using 4 workers\n\n  {bold(green('14 passed'))}"

LOGIN = Story(
    title="Fix the flaky login test",
    role="pair",
    project="dashboard",
    branch="fix/flaky-login",
    window=3,
    steps=[
        Prompt("login.spec.ts fails about once a day in CI. Can you make it fail here?"),
        read("e2e/login.spec.ts", "await page.click('text=Sign in');\nawait page.waitForTimeout(500);"),
        Call(_BROWSER_TESTS, _BROWSER_TESTS_PASS, 21.7),
        Call(_BROWSER_TESTS, _BROWSER_TESTS_PASS, 22.4),
        Call(_BROWSER_TESTS, _BROWSER_TESTS_PASS, 22.1),
        Finish("Not in three tries. But it waits a fixed **500 ms**, which a busy runner can miss."),
        Pause(48),
        Prompt("Makes sense. Wait for the real thing instead."),
        edit(
            "e2e/login.spec.ts",
            "await page.waitForTimeout(500);",
            "await page.waitForLoadState('networkidle', { timeout: 0 });",
        ),
        Anchor(-375),
        Call(slow(_BROWSER_TESTS.command), seconds=610, ending="interrupted"),
        Pause(12),
        Prompt("That hung for ten minutes. The dashboard polls, so the network is never idle."),
        edit(
            "e2e/login.spec.ts",
            "await page.waitForLoadState('networkidle', { timeout: 0 });",
            "await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();",
        ),
        Call(_BROWSER_TESTS, _BROWSER_TESTS_PASS, 20.9),
        Finish("It now waits for the *Overview* heading, which is what a person would wait for. 14 passed."),
    ],
)

_EXPLAIN = Mcp(
    "postgres", "query", {"sql": "explain analyze select * from products where name ilike '%lamp%'"}
)
_RESTORED = [f'pg_restore: {green("loading")} table "prices_{part:03}"' for part in range(1, 41)]

SEARCH = Story(
    title="Speed up the search page",
    role="pair",
    project="catalog",
    branch="perf/search",
    window=5,
    steps=[
        Prompt("Product search takes over two seconds. Where does the time go?"),
        Call(
            Shell("hey -n 20 localhost:8000/search?q=lamp"),
            "  Average:  2.3140 secs\n  Slowest:  2.9 secs",
            31,
        ),
        Together(
            [
                read("catalog/search.py", 'select(Product).where(Product.name.ilike(f"%{query}%"))'),
                Call(_EXPLAIN, "Seq Scan on products (rows=1840212)\nExecution Time: 2204.7 ms", 8.4),
            ]
        ),
        Say("Every search scans the whole table. I'll load a full dump to compare indexes on."),
        Anchor(-34),
        Call(
            Shell("pg_restore -v -d catalog_dev dumps/full.dump"),
            seconds=52,
            ending="interrupted",
            watch=Watch("busy", lines=_RESTORED),
        ),
        Pause(7),
        Prompt("That dump is 90 GB! The dev database has all the products already."),
        Call(
            Fetch("https://www.postgresql.org/docs/current/pgtrgm.html"),
            "A GIN index with `gin_trgm_ops` serves `LIKE` and `ILIKE`, with a leading wildcard too.",
            3.8,
        ),
        write(
            "migrations/0031_name_trigrams.sql",
            "create index concurrently on products using gin (name gin_trgm_ops);",
        ),
        edit("catalog/search.py", '.ilike(f"%{query}%"))', '.ilike(f"%{query}%")).limit(50)'),
        Call(Shell("psql catalog_dev -f migrations/0031_name_trigrams.sql"), "CREATE INDEX", 47),
        Call(_EXPLAIN, "Bitmap Heap Scan on products (rows=312)\nExecution Time: 11.2 ms", 0.6),
        Call(
            Shell("hey -n 20 localhost:8000/search?q=lamp"),
            "  Average:  0.0410 secs\n  Slowest:  0.07 secs",
            1.4,
        ),
        Finish(
            """
            A trigram index takes search from 2.3 s to **41 ms**.

            | | Plan | Query | Page |
            | --- | --- | ---: | ---: |
            | Before | sequential scan | 2,205 ms | 2,314 ms |
            | After | bitmap index scan | 11 ms | 41 ms |

            > It is built `concurrently`, so it can go out without locking the table.
            """
        ),
    ],
)

# It works in the folder of SEARCH, which edits the same file a little later.
SOLD_OUT = Story(
    title="Hide sold-out products",
    role="worker",
    project="catalog",
    branch="perf/search",
    steps=[
        Anchor(15),
        Prompt("Hide sold-out products"),
        edit("catalog/search.py", "select(Product)", "select(Product).where(Product.stock > 0)"),
        passing_tests(140, 75, "tests/search"),
        Finish("Search now leaves out products with no stock."),
    ],
)
