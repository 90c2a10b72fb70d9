import os

import pytest

from mvmwm_ros.cli.questions import Questions


@pytest.fixture(params=["terminal", "pipe"])
def ends(request):
    keys, source = os.openpty() if request.param == "terminal" else os.pipe()[::-1]
    yield keys, source
    os.close(keys)
    os.close(source)


def on_seeing_the_question(monkeypatch, keys, typed):
    monkeypatch.setattr("builtins.print", lambda *_, **__: os.write(keys, typed))


@pytest.mark.parametrize("early", [b"\n\n\n", b"y", b"y\ny"])
def test_keys_typed_before_a_question_are_not_its_answer(ends, monkeypatch, early):
    keys, source = ends
    questions = Questions(source)
    on_seeing_the_question(monkeypatch, keys, b"n\n" + early)
    for _ in range(2):
        os.write(keys, early)
        assert questions.ask("?") == "n"


def test_a_terminal_has_no_script(monkeypatch):
    keys, source = os.openpty()
    os.write(keys, b"\n\n")
    on_seeing_the_question(monkeypatch, keys, b"n\n")
    assert Questions(source).ask("?") == "n"


@pytest.mark.parametrize("script", [b"\ny\nn\n", b"\xef\xbb\xbf\r\ny \r\nn"])
def test_a_scripts_answers_are_taken_in_order_until_they_end(script):
    source, keys = os.pipe()
    os.write(keys, script)
    os.close(keys)
    questions = Questions(source)
    assert [questions.ask("?") for _ in range(3)] == ["", "y", "n"]
    with pytest.raises(EOFError):
        questions.ask("?")
