"""The store and its indexes."""

import random

import pytest

from training_operator.kube.objects import Key, Meta, Object, OwnerReference
from training_operator.runtime.informer.store import OWNER_INDEX, Store


class Tagged(Object, frozen=True):
    tags: tuple[str, ...] = ()


def tagged(name, uid, *tags, namespace="ns", owner="", controller=True):
    owners = (OwnerReference(uid=owner, controller=controller),) if owner else ()
    return Tagged(Meta(name, namespace, uid, owner_references=owners), tags)


def test_only_a_controller_reference_makes_an_owner():
    store, child = Store(), tagged("a", "1", owner="job")
    store.put(child)
    store.put(tagged("b", "2", owner="job", controller=False))
    assert store.by_index(OWNER_INDEX, "job") == [child]


def test_a_lookup_touches_no_object_but_its_answer():
    store, asked = Store(), []
    store.add_index("tag", lambda obj: asked.append(obj) or obj.tags)
    for number in map(str, range(100)):
        store.put(tagged(number, number, number))
    asked.clear()
    assert [obj.metadata.name for obj in store.by_index("tag", "7")] == ["7"]
    assert not asked


def test_an_answer_does_not_change_under_its_reader():
    store, obj = Store(), tagged("a", "1", owner="job")
    store.put(obj)
    answers = store.all(), store.in_namespace("ns"), store.by_index(OWNER_INDEX, "job")
    store.remove(obj.metadata.key)
    assert answers == ([obj], [obj], [obj])


def test_cached_objects_are_read_only():
    with pytest.raises(AttributeError):
        tagged("a", "1").metadata.name = "b"


def test_an_index_that_raises_leaves_out_only_that_object(caplog):
    store, good, bad = Store(), tagged("good", "1", "x"), tagged("bad", "2")
    store.add_index("first", lambda obj: [obj.tags[0]])
    store.put(good)
    store.put(bad)
    assert store.by_index("first", "x") == [good]
    assert store.remove(bad.metadata.key) is bad
    assert "cannot index ns/bad" in caplog.text


@pytest.mark.parametrize(("value", "part"), [("ab", "a"), (b"ab", 97), (Key("ns", "a"), "a")])
def test_an_index_that_returns_one_value_is_an_error(value, part, caplog):
    store, obj = Store(), tagged("a", "1")
    store.add_index("bare", lambda obj: value)
    store.add_index("listed", lambda obj: [value])
    store.put(obj)
    assert (store.by_index("bare", part), store.by_index("listed", value)) == ([], [obj])
    assert f"returns a list of values, not one {type(value).__name__}" in caplog.text


@pytest.mark.parametrize("seed", range(10))
def test_after_random_changes_every_index_agrees_with_a_scan(seed):
    rng, store, model = random.Random(seed), Store(), {}

    def same(found, wanted):
        return len(found) == len(wanted) and set(found) == set(wanted)

    for step in range(300):
        key = Key(rng.choice(["", "a", "b"]), rng.choice("pqrs"))
        if step == 30:
            store.add_index("tag", lambda obj: obj.tags)
        if rng.random() < 0.4:
            assert store.remove(key) is model.pop(key, None)
        else:
            tags, owner = rng.choices("xyz", k=rng.randrange(4)), rng.choice(["", "j", "k"])
            uid = f"{key}-{rng.randrange(2)}"
            obj = tagged(key.name, uid, *tags, namespace=key.namespace, owner=owner)
            assert store.put(obj) is model.get(key)
            model[key] = obj
        objects = list(model.values())
        assert store.get(key) is model.get(key)
        assert len(store) == len(objects)
        assert same(store.all(), objects)
        assert same(store.in_namespace("a"), [o for o in objects if o.metadata.namespace == "a"])
        for owner in "jk":
            owned = [o for o in objects if (c := o.metadata.controller) and c.uid == owner]
            assert same(store.by_index(OWNER_INDEX, owner), owned)
        for tag in "xyz" if step >= 30 else "":
            assert same(store.by_index("tag", tag), [o for o in objects if tag in o.tags])
    for key in model:
        store.remove(key)
    assert not store._namespaces
    assert not any(index.buckets for index in store._indexes.values())
