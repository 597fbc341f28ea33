"""Access to the Kubernetes API: credentials, requests, errors and quantities.

The watches, caches and kubeconfig reader are our own. kubernetes-asyncio is imported only to
refresh OIDC tokens. The reasons, as of its version 37.3:

- Its `Watch` raises after a second 410 instead of listing again, and reconnects with no pause. Its
  requests have no time-out by default, and share one pool with watches.
- It has no informer. The `SharedInformer` of `kubernetes` runs in a thread, lists without paging,
  and keeps whole models. We decode straight into the few fields that a controller reads.
- Its kubeconfig reader runs an exec plugin only once unless the program polls, and ignores
  impersonation. Among several files it takes the last `current-context`, where kubectl takes the
  first. Ours renews credentials before they expire and after a 401.
- Importing any part of it loads every model, which costs some 40 MiB.
"""
