"""The hook: tells the training agent which processes are ranks, and how each one ends.

Every Python process of the command imports this at its start. It must harm none of them, so it is
valid in any version of Python and keeps its own errors to itself. watch.py does the work.
"""

import os
import sys

HERE = os.path.dirname(os.path.realpath(__file__))


def import_hidden_sitecustomize():
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    SLOT = os.path.join(HERE, "warm", str(os.getpid()))
    is_standby = os.path.exists(SLOT) and not os.path.exists(os.path.join(SLOT, "taken"))
    try:
        import_hidden_sitecustomize()
    finally:
        try:
            # The files beside this one are the modules of this package.
            package = sys.modules["_training_agent_hook"] = type(sys)("_training_agent_hook")
            package.__path__ = [HERE]
            from _training_agent_hook.watch import Watch

            if is_standby:
                from _training_agent_hook.standby import Standby

                Standby(SLOT).wait()
                is_standby = False
            else:
                Watch().install()
        except Exception:
            pass
        finally:
            # A standby runs the program only in another process's place.
            if is_standby:
                os._exit(1)
