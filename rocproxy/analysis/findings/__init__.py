"""Patterns in a trace that cost time, and what to try. docs/findings.md describes each.

`examine` is the way in. `survey` cuts each queue into blocks, each rule counts what it sees in a
block into a `PatternTally`, and then judges the tallies of all queues.
"""
