import pytest

from training_operator import Conflict, FullMeta, NotFound, Object, finalizer
from training_operator.kube.resources import CONFIG_MAPS

OURS, THEIRS = "example.com/ours", "example.com/theirs"


class Thing(Object, frozen=True):
    metadata: FullMeta


class Subject:
    """One ConfigMap, and what `apply` and `cleanup` were given."""

    def __init__(self, client, namespace):
        self.client, self.place, self.calls = client, (CONFIG_MAPS, namespace, "a"), []

    async def read(self):
        return await self.client.get(*self.place, into=Thing)

    async def set_finalizers(self, *names):
        await self.client.patch(*self.place, {"metadata": {"finalizers": names}})

    async def sync(self, cached=None, outcome=None):
        def step(name):
            async def run(obj):
                self.calls.append((name, obj))
                if isinstance(outcome, Exception):
                    raise outcome
                return outcome

            return run

        obj = cached or await self.read()
        steps = {name: step(name) for name in ("apply", "cleanup")}
        return await finalizer(self.client, CONFIG_MAPS, OURS, obj, **steps)


@pytest.fixture
async def subject(client, namespace):
    await client.create(CONFIG_MAPS, {"metadata": {"namespace": namespace, "name": "a"}})
    return Subject(client, namespace)


async def test_apply_gets_the_object_with_the_finalizer_already_stored(subject):
    assert await subject.sync(outcome=5) == 5
    stored = await subject.read()
    assert stored.metadata.finalizers == (OURS,)
    await subject.sync()
    assert subject.calls == [("apply", stored)] * 2
    await subject.set_finalizers()


async def test_the_object_stays_until_a_cleanup_has_finished(subject):
    await subject.set_finalizers(OURS)
    await subject.client.delete(*subject.place)
    with pytest.raises(TimeoutError):
        await subject.sync(outcome=TimeoutError())
    assert await subject.sync(outcome=0) == 0
    last = await subject.read()
    assert await subject.sync() is None
    with pytest.raises(NotFound):
        await subject.read()
    assert await subject.sync(last) is None  # The cache has not seen it go yet.
    assert [name for name, _ in subject.calls] == ["cleanup"] * 4


async def test_a_stale_cache_never_costs_another_controller_its_finalizer(subject):
    stale = await subject.read()
    await subject.set_finalizers(THEIRS)
    with pytest.raises(Conflict):
        await subject.sync(stale)
    assert subject.calls == []
    await subject.sync()
    await subject.client.delete(*subject.place)
    for _ in range(2):
        await subject.sync()
    assert (await subject.read()).metadata.finalizers == (THEIRS,)
    assert [name for name, _ in subject.calls] == ["apply", "cleanup"]
    await subject.set_finalizers()


async def test_nothing_is_applied_for_an_object_that_went_before_it_had_the_finalizer(subject):
    cached = await subject.read()
    await subject.client.delete(*subject.place)
    assert await subject.sync(cached) is None
    assert subject.calls == []


async def test_a_projection_without_finalizers_is_refused(subject):
    with pytest.raises(TypeError, match="needs `metadata: FullMeta` in Object"):
        await subject.sync(await subject.client.get(*subject.place, into=Object))
