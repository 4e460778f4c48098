from deskhand.agent.outcomes import failure_words
from deskhand.core.errors import Code, Error


def test_the_model_is_not_told_how_a_person_could_allow_a_repeat():
    why = "Blocked POST /pay: step agent sent the same."
    error = Error(code=Code.WRITE_BLOCKED, message=f"{why} To allow that, list it in may_write with times.")
    assert failure_words(error, wrote=False).startswith(f"FAILED. {why} It was not sent.")
