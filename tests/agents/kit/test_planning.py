import pytest

from runfall.agents.kit.planning import json_answers, question_tool, quoted_answers, todo_tool

OPTIONS = [{"label": "Red"}, {"label": "Blue, dark"}, {"label": "Green"}]
ASKED = {"questions": [{"question": 'Which "colour"?', "options": OPTIONS}, {"question": "Why?"}]}


@pytest.mark.parametrize(
    ("said", "answers"),
    [
        ("Red", ["Red"]),
        ("Blue, dark, Red", ["Red", "Blue, dark"]),
        ('Red, but "softer" than that', ['Red, but "softer" than that']),
    ],
)
def test_quoted_answers_are_labels_or_the_persons_own_words(said, answers):
    result = f'Answered: "Which "colour"?"="{said}", "Why?"="Taste". Go on.'
    questions = question_tool(quoted_answers).questions(ASKED, result)
    assert [question.answers for question in questions] == [answers, ["Taste"]]


@pytest.mark.parametrize("result", ["", "Dismissed", "{", '{"answers": 3}'])
def test_any_other_result_has_no_answers(result):
    assert quoted_answers(result, ASKED["questions"][0], 0) == json_answers(result, "answers", "id") == []


@pytest.mark.parametrize("odd", [None, "text", {"todos": [1, {}], "questions": [1, {"question": 2}]}])
def test_an_input_of_another_shape_gives_nothing(odd):
    assert todo_tool("todos", "content").todos(odd, "") == []
    assert question_tool(quoted_answers).questions(odd, "") == []


def test_half_of_a_surrogate_pair_in_an_answer_is_replaced_so_that_it_can_be_encoded():
    assert json_answers(r'{"response": "Done \ud83d"}', "response") == ["Done \ufffd"]
