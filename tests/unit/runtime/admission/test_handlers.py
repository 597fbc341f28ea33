import asyncio

import pytest

import training_operator as op
from training_operator.testing import admit

NOTES = op.Resource("example.com", "v1", "Note", "notes")
ERROR = op.FieldError("spec.size", "is too large")


class Spec(op.Model):
    size: int


class Note(op.Object, frozen=True):
    spec: Spec


def note(size=1, **metadata):
    return {"metadata": metadata, "spec": {"size": size}}


def refuse(review):
    return [ERROR]


def yields(review):
    yield ERROR


async def returns_later(review):
    return [ERROR]


async def yields_later(review):
    yield ERROR


@pytest.mark.parametrize("handler", [refuse, yields, returns_later, yields_later, lambda _: ERROR])
async def test_a_validator_may_return_or_yield_and_be_async(handler):
    assert (await admit([op.Validator(NOTES, Note, handler)], note())).errors == [ERROR]


@pytest.mark.parametrize("cls", [op.Validator, op.Defaulter])
@pytest.mark.parametrize("returned", [False, "no", ["no"]])
async def test_a_handler_that_returns_something_else_lets_nothing_pass(cls, returned):
    with pytest.raises(AssertionError, match="TypeError"):
        await admit([cls(NOTES, Note, lambda review: returned)], note())


@pytest.mark.parametrize("cls", [op.Validator, op.Defaulter])
async def test_webhooks_that_no_server_would_take_do_not_pass_their_tests(cls):
    hooks = [cls(NOTES, Note, lambda review: None) for _ in range(2)]
    with pytest.raises(op.ConfigError, match="give one of them a `name`"):
        await admit(hooks, note())


async def test_an_object_that_does_not_fit_is_denied_but_can_be_repaired():
    reviews = []
    hooks = [op.Validator(NOTES, Note, reviews.append)]
    assert (await admit(hooks, note("x"))).errors == [("spec.size", "Expected `int`, got `str`")]
    assert (await admit(hooks, note(2), note("x"))).errors == []
    assert [(each.object.spec.size, each.old) for each in reviews] == [(2, None)]


@pytest.mark.parametrize("size", [1, "x"])
async def test_a_webhook_that_may_be_ignored_warns_when_it_cannot_answer(size):
    hook = op.Validator(NOTES, Note, lambda review: 1 / 0, failure_policy="Ignore")
    admitted = await admit([hook], note(size))
    assert admitted.errors == []
    assert admitted.warnings[0].startswith("validator.note.example.com was skipped: ")


@pytest.mark.looptime
async def test_a_handler_that_hangs_is_cancelled_before_the_api_server_gives_up():
    with pytest.raises(AssertionError, match="took over 9 s"):
        await admit([op.Validator(NOTES, Note, lambda review: asyncio.Event().wait())], note())


async def test_only_the_loss_of_a_finalizer_passes_unchecked():
    hooks, deleting = [op.Validator(NOTES, Note, refuse)], "2020-01-01T00:00:00Z"
    old = note(deletionTimestamp=deleting, finalizers=["a"])
    assert (await admit(hooks, note(deletionTimestamp=deleting), old)).errors == []
    assert (await admit(hooks, note(2, deletionTimestamp=deleting), old)).errors == [ERROR]


async def test_a_webhook_sees_only_its_operations_and_its_subresource():
    hooks = [op.Validator(NOTES, Note, refuse, operations=["DELETE"])]
    assert (await admit(hooks, note())).errors == []
    assert (await admit(hooks, None, note())).errors == [ERROR]
    hooks = [op.Validator(NOTES, Note, refuse, subresource="status")]
    assert (await admit(hooks, note(2), note())).errors == []
    assert (await admit(hooks, note(2), note(), subresource="status")).errors == [ERROR]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "short"}, "three parts"),
        ({"operations": ["DELETE"]}, "any of CREATE, UPDATE"),
        ({"operations": "CREATE"}, "is a list"),
        ({"timeout": 31}, "from 1 to 30"),
        ({"failure_policy": "fail"}, "Fail or Ignore"),
        ({"model": Exception}, "a model such as"),
    ],
)
def test_a_mistake_in_a_declaration_is_reported_at_once(mistake, message):
    with pytest.raises(op.ConfigError, match=message):
        op.Defaulter(**{"resource": NOTES, "model": Note, "handler": refuse} | mistake)
