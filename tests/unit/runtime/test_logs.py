"""What the log says of an exception, where tenants share it."""

import logging

from training_operator.kube.errors import Forbidden, Invalid
from training_operator.runtime.logs import (
    configure_logging,
    leave_out_exception_texts,
    without_text,
)


def test_a_librarys_traceback_can_be_logged_without_what_its_exceptions_quote(capsys, monkeypatch):
    root = logging.getLogger()
    monkeypatch.setattr(root, "handlers", [])
    monkeypatch.setattr(root, "level", root.level)
    configure_logging()
    leave_out_exception_texts()
    text = "private-words"
    try:
        try:
            raise Invalid(422, "Invalid", text)
        except Invalid:
            int(text)
    except ValueError as error:
        logging.getLogger("library").exception("failed: %s", error)

    logged = capsys.readouterr().err
    assert "ValueError" in logged and "int(text)" in logged and "answered 422 Invalid" in logged
    assert text not in logged


def test_a_right_that_the_manager_lacks_is_still_named():
    right = 'User "system:serviceaccount:a:b" cannot create resource "pods" in API group ""'
    error = without_text(Forbidden(403, "Forbidden", f'pods "private" is forbidden: {right}'))
    assert str(error).startswith(right)
