"""The plain controller in examples/ really runs."""

import asyncio
import json
import sys

from training_operator.kube.resources import CONFIG_MAPS, EVENTS
from training_operator.testing.waiting import eventually

LABEL = "example.com/lifetime-seconds"


async def test_the_example_deletes_what_has_expired_and_reports_a_bad_label(
    control_plane, client, namespace, tmp_path, pytestconfig
):
    async def add(name, lifetime=None):
        meta = {"namespace": namespace, "name": name, "labels": lifetime and {LABEL: lifetime}}
        await client.create(CONFIG_MAPS, {"metadata": meta})

    async def remaining(*wanted):
        names = {each["metadata"]["name"] for each in await client.list(CONFIG_MAPS, namespace)}
        return names - {"kube-root-ca.crt"} == set(wanted)

    await add("unlabelled")
    await add("lasting", "3600")
    await add("mistaken", "soon")
    kubeconfig = tmp_path / "kubeconfig"
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    kubeconfig.write_text(json.dumps(config))
    example = pytestconfig.rootpath / "examples/controller/expiry.py"
    process = await asyncio.create_subprocess_exec(
        sys.executable, example, env={"KUBECONFIG": str(kubeconfig)}
    )
    try:
        (event,) = await eventually(lambda: client.list(EVENTS, namespace))
        assert event["message"] == f"{LABEL} must be a whole number, not 'soon'"
        await add("brief", "2")
        await eventually(lambda: remaining("unlabelled", "lasting", "mistaken"))
        mended = {"metadata": {"labels": {LABEL: "0"}}}
        await client.patch(CONFIG_MAPS, namespace, "mistaken", mended)
        await eventually(lambda: remaining("unlabelled", "lasting"))
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
    assert process.returncode == 0
