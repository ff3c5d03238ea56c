"""The pytest plugin.

A marked test is never run in the user's own pytest process. `nodes` stands in for it there, and starts a `job`:
another pytest under `anygpu run`, in which `guest` collects or runs the test and writes down what happened.
"""
