"""Work that stops without a word: a lock, a prompt, a rate limit, a crash, a lost gateway."""

from runfall.demo.script import Anchor, Call, Die, Fail, Finish, Outage, Prompt, Retry, Say, Story, Watch
from runfall.demo.stories.calls import edit, green, lint, passing_tests, read, slow
from runfall.demo.writers.transcript import Fetch, Search, Shell

_MIGRATIONS = (f"Applying 0041_account_kinds... {green('OK')}", "Applying 0042_split_accounts...")

ACCOUNTS = Story(
    title="Split the accounts table",
    role="pair",
    project="billing",
    branch="split-accounts",
    window=2,
    steps=[
        Prompt("Split accounts into people and companies, and migrate the dev database."),
        Call(Search("class Account"), "billing/models.py:18:class Account(Model):", 0.4),
        read("billing/models.py", "class Account(Model):\n    name = Text()"),
        edit("billing/models.py", "class Account(Model):", "class Person(Party):"),
        passing_tests(64, 17),
        Call(Shell("./manage.py makemigrations"), "0042_split_accounts.py", 6),
        Anchor(-125),
        Call(
            slow("./manage.py migrate"),
            f"{_MIGRATIONS[0]}\n{_MIGRATIONS[1]} {green('OK')}",
            290,
            watch=Watch("lock", "held by psql (41872)", _MIGRATIONS, is_blocked=True),
        ),
        Finish("Migrated. It had to wait for an open `psql` session, which held a lock on the table."),
    ],
)

_PROMPT = ("Need to install the following packages:", "knip@6.2.0", "Ok to proceed? (y)")

DEAD_CODE = Story(
    title="Remove dead code",
    role="worker",
    project="admin",
    window=10,
    steps=[
        Prompt("Remove dead code"),
        Call(Shell("npx tsc --noEmit | tail -5"), "", 48, watch=Watch("busy")),
        Anchor(-20),
        Call(
            Shell("npx knip"), "Unused files (3)", 150, watch=Watch("input", None, _PROMPT, is_blocked=True)
        ),
        Call(Shell("git rm src/legacy/*.ts"), "rm 'src/legacy/export.ts'", 0.3),
        Call(Shell("npm run build | tail -5"), "built in 84 s", 85, watch=Watch("busy")),
        Finish("Removed three unused files. The build passes."),
    ],
)

_LIMIT = "429 Too Many Requests"

IMAGES = Story(
    title="Upgrade the image library",
    role="worker",
    project="catalog",
    branch="deps/pillow",
    window=7,
    steps=[
        Prompt("Upgrade the image library"),
        Call(Shell("uv lock --upgrade-package pillow"), "Updated pillow v10.4.0 -> v12.0.0", 14),
        edit("catalog/thumbs.py", "Image.ANTIALIAS", "Image.Resampling.LANCZOS"),
        passing_tests(41, 26, "tests/thumbs"),
        Anchor(-45),
        Retry(_LIMIT, attempts=7, seconds=84),
        Fail("Rate limit reached. It resets in 40 minutes."),
    ],
)

THUMBNAILS = Story(
    title="Rebuild the thumbnails",
    role="worker",
    project="media",
    window=8,
    steps=[
        Prompt("Rebuild the thumbnails"),
        read("scripts/thumbs.py", "for path in originals():\n    render(path)"),
        edit("scripts/thumbs.py", "    render(path)", "    pool.submit(render, path)"),
        lint(3),
        Anchor(-65),  # a run that ends before the server is up is history, and raises no alert
        Die(Shell("python scripts/thumbs.py --all"), seconds=71),
    ],
)

INVOICES = Story(
    title="Add VAT numbers to invoices",
    role="pair",
    project="shop",
    branch="feat/vat-number",
    window=9,
    steps=[
        Prompt("Business customers need their VAT number on the invoice."),
        Call(Search("invoice.html"), "shop/invoices/render.py:12:TEMPLATE = 'invoice.html'", 0.3),
        edit("templates/invoice.html", "{{ buyer.address }}", "{{ buyer.address }}\n{{ buyer.vat_number }}"),
        passing_tests(38, 24, "tests/invoices"),
        Say("Now the credit notes, which share the layout."),
        edit("templates/credit.html", "{{ buyer.address }}", "{{ buyer.address }}\n{{ buyer.vat_number }}"),
        passing_tests(215, 31),
        Anchor(3),
        Finish("New invoices show the VAT number. Shall I reissue this year's, too?"),
    ],
)

UPTIME = Story(
    title="Uptime report",
    role="assistant",
    project="assistant",
    steps=[
        Prompt("How was our uptime this month?"),
        Call(Fetch("https://status.shop.example/history"), "2 incidents, 19 minutes", 21),
        Anchor(-40),
        Outage("The gateway is unreachable", seconds=130),
        Finish("99.96%, with two short incidents."),
    ],
)
