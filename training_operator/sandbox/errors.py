"""What the sandbox raises."""


class SandboxError(Exception):
    """The sandbox cannot do what was asked. The message is meant for the user."""


class Unsupported(SandboxError):
    """A pod needs something that only a real node has."""


class MissingInput(SandboxError):
    """A ConfigMap, a Secret or one of their keys does not exist yet."""
