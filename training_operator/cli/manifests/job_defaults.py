"""Reads the file of `--job-defaults`."""

from training_operator.cli.manifests.documents import Document, ManifestError, read_nodes
from training_operator.kube.objects import Json
from training_operator.model.defaults import check_defaults


def read_job_defaults(path: str) -> Json:
    """Raises ManifestError, which names the line and the field of each mistake."""
    source, nodes = read_nodes(path)
    nodes = [node for node in nodes if node.content is not None]
    if not nodes:
        raise ManifestError(f"{source}: is empty; for no defaults, write 'defaults: {{}}'")
    if len(nodes) > 1:
        raise ManifestError(f"{source}:{nodes[1].line}: the defaults must be one document")
    if not isinstance(nodes[0].content, dict):
        message = "expected a mapping, with defaults or namespaces"
        raise ManifestError(f"{source}:{nodes[0].line}: {message}")
    document = Document(source, nodes[0], nodes[0].value())
    if errors := check_defaults(document.object):
        raise document.error(errors)
    return document.object
