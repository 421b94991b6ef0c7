from runfall.render import readable_json
from tests.render.trees import text_of


def test_json_is_indented_with_real_line_ends_and_numbers_as_written():
    tree = readable_json.render('{"sql":"a\\nb","n":[1.10,null],"none":{},"half":"\\ud83d"}')
    assert text_of(tree).split("\n") == [
        "{",
        '  "sql": "a',
        '    b",',
        '  "n": [',
        "    1.10,",
        "    null",
        "  ],",
        '  "none": {},',
        '  "half": "?"',
        "}",
    ]
