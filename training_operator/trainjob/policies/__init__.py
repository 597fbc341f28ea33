"""One plugin for each ML policy of a runtime."""
