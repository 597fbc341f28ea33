"""What a pod runs: python3 -I agent.py COMMAND [ARGUMENT...]"""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    # A ConfigMap has no directories, so this script stands for both `agent` and `agent.program`.
    __path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules["__main__.program"] = sys.modules["__main__"]
    import_module("__main__.program.main").main()
