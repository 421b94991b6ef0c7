import pytest

from runfall.commands import parse


@pytest.mark.parametrize(
    ("line", "name", "is_alone"),
    [
        ("cd api && CI=1 npm test -- cart | tail", "npm test", True),
        ("npm run test:e2e 2>&1 | tee log", "npm run test:e2e", True),
        ("(source .venv/bin/activate && pytest -x tests)", "pytest", True),
        ("# build it\ncd 'my app'\ncargo +nightly build --release", "cargo build", True),
        ("git -C /srv/app push origin main && echo done", "git push", False),
        ("sudo -u app timeout 60 .venv/bin/python3 -m pytest", "pytest", True),
        ("TOKEN=$(cat a; echo b) docker compose up -d", "docker compose", True),
        ("uv run --with rich pytest", "uv run pytest", True),
        ("npm -w api test", "npm test", True),
        ("pnpm -w test", "pnpm test", True),
        ("make -j4", "make", True),
        ("make -j 4 test", "make test", True),
        ("sudo -n apt-get install jq", "apt-get install", True),
        ("nice -n 10 timeout -s KILL -k 5 1.5m npm test", "npm test", True),
        ("LC_ALL=C 7z x data.7z", "7z", True),
        ("command -v npm", "command", True),
        ("command npm test", "npm test", True),
        ("kubectl -n shop get pods", "kubectl get", True),
        ("cat notes", "cat", True),
        ('echo "a && b', "echo", False),
        ("cd /tmp", "cd", True),
        ("2>/dev/null git diff", "git diff", True),
        ("npm test>log 2>&1", "npm test", True),
        ("make > all &> log", "make", True),
        ("cd api || exit 1; npm ci", "npm ci", False),
        ("[ -f Makefile ] && make", "make", False),
        ("for f in *; do pytest $f; done", "pytest", False),
        ("while true; do curl localhost; done", "curl", False),
        ("if git diff --quiet; then make; fi", "git diff", False),
        ("git --git-dir repo log", "git log", True),
        ("true", "true", True),
        ('/bin/bash -lc "cd api && npm test; npm run lint"', "npm test", False),
    ],
)
def test_a_command_is_named_by_its_program_and_subcommand(line, name, is_alone):
    assert parse(line)[:2] == (name, is_alone)


@pytest.mark.parametrize("line", ["", "  # only a comment", "A=1", "| |"])
def test_a_line_with_no_program_has_no_name(line):
    assert parse(line) is None
