"""Containers for the sandbox's node, which ignores their image."""

from textwrap import dedent


def shell(script, name="main", **fields):
    return {"name": name, "image": "none", "command": ["sh", "-c", dedent(script)], **fields}


def python(script, name="main", **fields):
    command = ["python", "-S", "-u", "-c", dedent(script)]
    return {"name": name, "image": "none", "command": command, **fields}
