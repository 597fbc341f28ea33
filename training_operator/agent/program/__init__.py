"""The agent: it wraps a container's command, so that the operator can see and act inside the pod.

It passes on output, signals and the exit code. It tells the report server about progress and
failures, and stops and starts the command as the server directs. Without a server the command
runs as it would without the agent.

These files and protocol.py reach users' images in a ConfigMap, so they need only each other and
the standard library of Python 3.8. Every import costs memory in every pod. All decisions are in
machine.py, which the main thread runs. Other threads only copy output or wait for the server.
"""

from typing import Any

# Only type checkers import this. A pod never runs this file.
Json = dict[str, Any]
