"""Sessions in which a person asks an assistant questions through a chat app."""

import itertools
from collections.abc import Iterator
from random import Random

from runfall.demo.script import Anchor, Call, Finish, Pause, Prompt, Say, Step, Story, Together
from runfall.demo.stories.calls import read, write
from runfall.demo.writers.transcript import Fetch, Shell

_WORKSPACE = "assistant"

RELEASE = Story(
    title="Release notes for 4.2",
    role="assistant",
    project=_WORKSPACE,
    steps=[
        Prompt("What went into the shop since 4.1?"),
        Call(
            Shell("gh pr list -R shop --state merged --base main"),
            "479  Export orders as CSV\n476  Gift cards",
            9,
        ),
        Finish("Eleven pull requests. The big ones are **gift cards** and the **CSV export**."),
        Pause(105),
        Anchor(-22),
        Prompt("Draft the release notes, same tone as last time"),
        Call(Fetch("https://shop.example/changelog/4.1"), "# 4.1\nSmall things that add up.", 6.5),
        read("notes/style.md", "Lead with what the customer can do now. No ticket numbers."),
        Say("Reading the pull requests for the details."),
        Call(Shell("gh pr view 476 479 -R shop --comments"), "Gift cards can be split across orders.", 13),
        Call(Fetch("https://shop.example/help/gift-cards"), "Gift cards never expire.", 16),
        write(
            "drafts/4.2.md",
            "# 4.2\n\n- Give a gift card, and spend it over several orders.\n- Export orders.",
        ),
        Finish("The draft is in `drafts/4.2.md`. It leads with gift cards; shall I post it?"),
    ],
)

# A title, a question, a page to fetch, a command to run, and the answer.
_QUESTIONS = (
    (
        "Morning digest",
        "Anything I should know before stand-up?",
        "status.shop.example/history",
        "gh run list --status failure",
        "No incidents overnight. **{n} pull requests** wait for review, and the nightly build is green.",
    ),
    (
        "Check the backups",
        "Did last night's backups finish?",
        "backups.example/jobs/latest",
        "restic snapshots --latest 1",
        "Yes, in {n} minutes. The restore check passed too.",
    ),
    (
        "Certificate expiry",
        "Do any of our certificates expire this month?",
        "certs.example/?q=shop.example",
        "./check-certs domains.txt",
        "Only `cdn.shop.example`, in **{n} days**. It renews by itself a week before.",
    ),
    (
        "Cloud bill",
        "Why is the cloud bill up this week?",
        "billing.cloud.example/report?by=service",
        "./costs --by tag --days 7",
        "It is up {n}%, nearly all from a load-test cluster that was left running on Monday.",
    ),
    (
        "Support inbox",
        "What are customers writing in about today?",
        "support.example/api/tickets?status=new",
        "./cluster-tickets --since today",
        "There are {n} new tickets:\n\n- most ask about delivery dates\n- two report a failed payment",
    ),
)


def endless(random: Random) -> Iterator[Story]:
    for title, question, page, command, answer in itertools.cycle(_QUESTIONS):
        lookups = [
            Call(Fetch(f"https://{page}"), "200 OK", random.uniform(2, 9)),
            Call(Shell(command), "ok", random.uniform(3, 25)),
        ]
        reply = answer.format(n=random.randint(8, 24))
        steps: list[Step] = [
            Prompt(question),
            *(lookups if random.random() < 0.5 else [Together(lookups)]),
            write(f"memory/{title.lower().replace(' ', '-')}.md", reply),
            Finish(reply),
            Pause(random.uniform(120, 300)),
        ]
        yield Story(title=title, role="assistant", project=_WORKSPACE, steps=steps)
