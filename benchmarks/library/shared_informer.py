"""Caches each pod with the `kubernetes` package's SharedInformer, as its manual shows."""

import threading

from kubernetes import client, config
from kubernetes.informer import ADDED, MODIFIED, SharedInformer

from benchmarks.library.phases import saw

config.load_kube_config()
informer = SharedInformer(client.CoreV1Api().list_pod_for_all_namespaces)
for event in (ADDED, MODIFIED):
    informer.add_event_handler(event, lambda pod: saw(pod.metadata.name, pod.status.phase))
informer.start()
threading.Event().wait()
