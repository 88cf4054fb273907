"""`grade` and the pytest plug-in's tests, which run inside a team's own program.

That program may have its own Django settings, event loop, `core` or `evals`. So only `server` imports our other
packages, and it runs in a process of its own.
"""
