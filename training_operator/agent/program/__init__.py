"""The agent: it wraps a container's command, so that the operator can see and act inside the pod.

It passes on output, signals and the exit code. It tells the report server about progress and
failures, and stops and starts the command as the server directs. Without a server the command
runs as it would without the agent.

These files reach users' images in a ConfigMap, so they need only each other and the standard
library of Python 3.8. Every import costs memory in every pod, which is why they do without
dataclasses, pathlib and typing. A long file does too, as Python keeps the memory that it took to
compile it. The main thread makes all decisions. Other threads only copy output or wait for the
server.
"""

from typing import Any

# Only type checkers import this. A pod never runs this file.
Json = dict[str, Any]
