"""Looks at the processes of running agents and at their live output. It knows no agent, and only reads.

`source` schedules the looks. `session` follows an agent's process, which `finding` finds. `calls` follows
its open calls, which `matching` ties to a `command`: a process tree with its `activity` and its `output`.
`scripts` gives calls to the commands that a script runs.
"""

from runfall.probe.source import FIRST_LOOK_MS, Probe

__all__ = ["FIRST_LOOK_MS", "Probe"]
