import pytest

from deskhand.agent.cells.answers import parse_answer


@pytest.mark.parametrize(
    ("answer", "blocks"),
    [
        (
            "First:\n```js rows\n1\n```\n```bash\nls\n```\nthen: ```python\nx = 1\n```\nDone.",
            [
                "prose First:",
                "variable rows 1",
                "variable bash ls",
                "prose then:",
                "python x = 1",
                "prose Done.",
            ],
        ),
        ("1. Go\r\n   ```\r\n   if a:\r\n     b\r\n   ```", ["prose 1. Go", "python if a:\n  b"]),
        ("````py\ns = '''\n```\n'''\n````", ["python s = '''\n```\n'''"]),
        ("```python\nawait click(1", ["prose ```python\nawait click(1"]),
        ("```json\n{}\n```\nUse ```x``` here", ["prose ```json\n{}\n```\nUse ```x``` here"]),
        ("```javascript class\n1\n```\n```python\n```", ["variable js 1"]),
        ("", []),
    ],
)
def test_an_answer_is_split_into_python_variables_and_prose(answer, blocks):
    assert [" ".join(filter(None, [b.kind, b.name, b.text])) for b in parse_answer(answer)] == blocks
