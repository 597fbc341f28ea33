"""The server, with caches that the test fills and an API server that is away."""

import html
import itertools
from urllib.parse import urlsplit

import aiohttp
import msgspec
import pytest

from tests.support import trainjobs
from tests.support.commands import command
from tests.support.stored_jobs import KIND, attempt, failure, stamp, stored, with_steps
from tests.support.world import plain
from training_operator.client.cluster import Cluster
from training_operator.client.watching import WholeJob
from training_operator.controller.job_shape import STATES
from training_operator.dashboard.server import serving
from training_operator.kube.client import Client
from training_operator.kube.config import Config
from training_operator.kube.errors import ConfigError
from training_operator.sandbox.ports import reserved_port

MARKUP = "\"'><img src=x>"
JOB = "jobs/ns/pytorchjobs.kubeflow.org/job"


@pytest.fixture
async def cluster():
    with reserved_port() as port:
        async with Client(Config(server=f"http://127.0.0.1:{port}")) as client:
            yield Cluster(client, [KIND], [KIND.resource], "")


@pytest.fixture
async def url(cluster):
    async with serving(cluster) as address:
        yield address


def cache(cluster, job):
    (informer,) = cluster.informers
    informer._put(msgspec.convert(job.job.object, WholeJob))


async def fetch(url, method="GET", **options):
    async with aiohttp.request(method, url, **options) as response:
        return response.status, await response.text(), response.headers


async def test_nothing_is_served_without_the_token_or_under_a_foreign_name(cluster, url):
    cache(cluster, stored())
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    for path in ("", JOB, f"{JOB}/logs", f"{JOB}/logs/download", "static/live.js"):
        assert (await fetch(url + path, headers={"Host": "localhost:9"}))[0] == 200
        for start in ("/", "/é/", f"{parts.path[:-2]}/", f"{parts.path[:-1]}x/"):
            status, text, _ = await fetch(f"http://{parts.netloc}{start}{path}")
            assert status == 403 and "token" in text and parts.path[:-1] not in text
        for host in ("example.org", "127.0.0.1.example.org", "localhost:1@example.org"):
            assert (await fetch(url + path, headers={"Host": host}))[0] == 403
        assert (await fetch(url + path, "POST"))[0] == 405
    status, _, headers = await fetch(url.rstrip("/"))
    assert status == 200 and headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in headers["Content-Security-Policy"]


async def test_users_text_stays_text(cluster, url):
    failed = failure(5, MARKUP, MARKUP, pod=MARKUP, message=MARKUP)
    report = {"lastUpdatedTime": stamp(1), "metrics": [{"name": "step", "value": MARKUP}]}
    job = stored(
        waiting={"reason": MARKUP, "message": f"`{MARKUP}`"},
        attempts=[attempt(0, 0, 5, failure=failed)],
        timeSpent={"running": 5},
        trainerStatus=report,
    )
    cache(cluster, job)
    fields = ("q", "state", "kind", "namespace", "node", "sort", "replica", "list")
    everywhere = dict.fromkeys(fields, MARKUP)
    for path, query in (("", {}), ("", everywhere), (JOB, everywhere), (JOB + MARKUP, {})):
        _, text, _ = await fetch(url + path, params=query)
        assert "<img src=x>" not in text and MARKUP in html.unescape(text)


async def test_users_text_stays_text_in_findings_and_plots(cluster, url):
    slow = {"rank": 1, "percent": 20, **dict.fromkeys(("pod", "node", "phase", "place"), MARKUP)}
    cache(cluster, with_steps(slow=slow, not_finite=MARKUP, metric=MARKUP))
    for path in ("", JOB):
        _, text, _ = await fetch(url + path)
        assert "<img src=x>" not in text and f"metric {MARKUP} is not" in html.unescape(text)
    assert text.count("<polyline") == 4


async def test_no_page_has_a_variables_value_or_a_private_key(cluster, url):
    job = stored()
    roles = job.job.object["spec"]["pytorchReplicaSpecs"]
    roles["Master"]["template"]["spec"]["containers"][0] |= {
        "args": ["--key=-----BEGIN PRIVATE KEY-----hush-----END PRIVATE KEY-----"],
        "env": [{"name": "TOKEN", "value": "hush"}],
        "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hush"}]}},
    }
    cache(cluster, job)
    for path in ("", JOB):
        text = (await fetch(url + path))[1]
        assert "--key=" in text and "hush" not in text


@pytest.mark.parametrize("junk", ["text", [1], {"a": None}, -1], ids=str)
async def test_a_damaged_job_has_a_page_and_leaves_the_list_whole(cluster, url, junk):
    fields = ("conditions", "attempts", "timeSpent", "lastFailure", "waiting", "trainerStatus")
    fields += ("steps", "series", "timeline")
    damaged = stored(**dict.fromkeys(fields, junk))
    damaged.job.object["spec"] = junk
    cache(cluster, damaged)
    cache(cluster, stored("healthy"))
    assert (await fetch(url + JOB))[0] == 200
    assert ">healthy</a>" in (await fetch(url))[1]


async def test_a_job_has_a_page_in_every_state_with_or_without_a_failure(cluster, url):
    failed = failure(5, pod="")
    histories = ({}, {"lastFailure": failed}, {"attempts": [attempt(0, 0, 5, failure=failed)]})
    for number, (state, history) in enumerate(itertools.product(STATES, histories)):
        job = stored(state=state, failureCause="ReplicaFailed", **history)
        job.job.object["metadata"]["resourceVersion"] = str(number)
        cache(cluster, job)
        for path in ("", JOB):
            status, text, _ = await fetch(url + path)
            assert status == 200 and f">{state}</span>" in text


async def test_a_train_job_has_its_size_and_its_timeline(cluster):
    world = trainjobs.World(trainjobs.train_job(trainer={"numNodes": 3}), trainjobs.runtime())
    world.settle()
    cluster = Cluster(cluster.client, [world.kind], [world.kind.resource], "ns")
    (informer,) = cluster.informers
    informer._put(msgspec.convert(plain(world.job | {"status": world.status}), WholeJob))
    async with serving(cluster) as url:
        assert "3 replicas" in (await fetch(url))[1]
        assert "Attempt 0" in (await fetch(f"{url}jobs/ns/trainjobs.trainer.kubeflow.org/t"))[1]


async def test_a_busy_port_is_named(cluster, url):
    with pytest.raises(ConfigError, match=f"cannot listen on {urlsplit(url).netloc}"):
        async with serving(cluster, urlsplit(url).port):
            pass


@pytest.mark.parametrize("port", ["65536", "http"])
def test_a_port_that_is_none_is_refused(port):
    with pytest.raises(SystemExit, match="2"):
        command("dashboard", "--port", port)
