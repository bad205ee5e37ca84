"""The gate as the stop hook of Claude Code and Codex.

The hook runs at every prompt and every stop. So only `judging.py` and `install.py` import git's layer or pydantic,
and they are loaded when there is something to judge or to install.
"""
