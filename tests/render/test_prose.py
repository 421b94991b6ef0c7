import pytest

from runfall.render import markdown, prose
from tests.render.trees import found, text_of


@pytest.mark.parametrize("render", [prose.render, markdown.render])
@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("See https://a.test/wiki/Go_(game).", "https://a.test/wiki/Go_(game)"),
        ("(see https://a.test/wiki/Go_(game))", "https://a.test/wiki/Go_(game)"),
        ("(see https://a.test/b), then", "https://a.test/b"),
        ("[https://a.test/?b[]=1]", "https://a.test/?b[]=1"),
        ("from “https://a.test/b.js” was", "https://a.test/b.js"),
        ("「https://a.test/東京」を見る。https", "https://a.test/東京"),
    ],
)
def test_an_address_keeps_only_its_own_brackets(render, text, address):
    tree = render(text)
    assert found(tree, "a") == [(address, address)]
    assert text_of(tree) == text
