"""The manual's controller, over all namespaces. It runs on uvloop, as kopf does."""

import uvloop

from examples.controller.website import add_websites
from training_operator import Client, Manager, load_config


async def main() -> None:
    async with Client(load_config()) as client:
        manager = Manager(client)
        add_websites(manager)
        await manager.run()


uvloop.run(main())
