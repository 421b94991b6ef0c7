import re

import pytest

from runfall.api.bundle import bundle
from runfall.api.page import web_folder
from runfall.api.share.masker import Masker
from runfall.render.tree import Body


def test_a_secret_counts_once_also_where_it_is_coloured_or_cut():
    masker, padding = Masker(), "word " * 30
    masked = masker.mask(
        {
            "whole": Body("code", "psql postgres://app:s3cretword@db"),
            "preview": f"{padding}postgres://app:s3cr",
            "coloured": ["TOKEN=\x1b[32ms3cretword\x1b[0m", "\x1b[32mfine\x1b[0m"],
        }
    )
    assert masked == {
        "whole": Body("code", "psql postgres://app:[masked]@db"),
        "preview": f"{padding}postgres://app:[masked]",
        "coloured": ["TOKEN=[masked]", "\x1b[32mfine\x1b[0m"],
    }
    assert masker.count == 1


def test_what_cannot_be_masked_is_refused():
    with pytest.raises(TypeError):
        Masker().mask([b"TOKEN=abc"])


@pytest.mark.parametrize("source", ["export default 1;\n", 'import { a } from "./main.js";\n'])
def test_a_module_that_cannot_be_bundled_is_named(tmp_path, source):
    (tmp_path / "main.js").write_text(source)
    with pytest.raises(ValueError, match=r"main\.js"):
        bundle(tmp_path / "main.js")


def test_every_route_that_a_sessions_page_asks_for_is_answered_in_a_shared_file():
    recorded = {"totals", "failures", "changes", "diffs", "rendered"}
    worked_out = {"transcript", "step", "runs", "subagents"}
    unused = {"export", "focus"}  # their buttons are hidden
    asked = re.findall(
        r"`api/(?:sessions|runs|calls|messages)/\$\{[^}]+\}/(\w+)", bundle(web_folder() / "saved/main.js")
    )
    assert "transcript" in asked
    assert set(asked) <= recorded | worked_out | unused
