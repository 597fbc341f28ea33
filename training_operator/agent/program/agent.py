"""What a pod runs: python3 -I agent.py COMMAND [ARGUMENT...]"""

import os
from importlib import import_module

if __name__ == "__main__":
    # This makes the script a package, whose modules are the files beside it.
    __path__ = [os.path.dirname(os.path.abspath(__file__))]
    import_module("__main__.main").main()
