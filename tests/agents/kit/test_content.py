import pytest

from runfall.agents.kit import content_text

IMAGE = "[image: image/png, 3 bytes]"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (None, ""),
        ("plain", "plain"),
        (["a", {"type": "text", "text": ""}, {"type": "text", "text": "b"}], "a\nb"),
        ([{"type": "text", "text": None}], ""),
        ([{"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}], IMAGE),
        ([{"type": "image", "mimeType": "image/png", "data": "AAAA"}], IMAGE),
        ([{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}], IMAGE),
        ([{"image_url": "https://example.com/a.png"}], "[image: https://example.com/a.png]"),
        ([{"type": "new", "n": 1}], '{"type":"new","n":1}'),
        ({"n": 1}, '{"n":1}'),
        (0, "0"),
    ],
)
def test_content_of_any_shape_becomes_text(content, text):
    assert content_text(content) == text
