"""The program's tests run under the Python that their parameter names."""

import sys

from tests.support.agent_program import python

VERSIONS = {"current": "{}.{}".format(*sys.version_info), "3.8": "3.8"}


async def test_the_agent_and_its_ranks_get_the_chosen_python(operator, request):
    agent = await operator.start(*python("import sys; print(*sys.version_info[:2], sep='.')"))
    assert await agent.lines(1) == [VERSIONS[request.node.callspec.params["interpreter"]]]
