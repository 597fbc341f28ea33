"""Undoes what others do to a job's children, and backs off when they insist.

- A child that loses the label by which it is watched gets it back, and nothing restarts. Before a
  child is taken for lost, it is looked for on the API server.
- An edited ConfigMap, Service or Role is written again, and a deleted one is created again. Labels
  and annotations that others add stay. A child that is made only once, such as the agent's
  ConfigMap, keeps an edit.
- If admission removes the label or the owner reference, the job waits with WriteUndone. A pod or
  Job that was just created is deleted, since it would run unseen.
- A child that is made unreadable counts as deleted, and WriteUndone names it until it is.
- If admission takes a change back, or one write is undone four times in a row, WriteUndone names
  the object. The write is tried again after 1, 2, 4 and at most 15 s.

No content is cached, so an edit that is made while no manager leads is missed. A pod's other
labels, and a Service that JobSet made, are not restored.
"""
