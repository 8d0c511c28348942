"""Patterns in a trace that cost time, and what to try. docs/findings.md describes each.

`examine` is the entry point, and `rules` has the list of rules. A rule judges counts, never rows,
so that memory does not grow with the trace. It can get its counts in three ways:

- For `packets`, it gives a `count_block` function. `survey` cuts each queue into blocks, and
  passes each block to all such functions, in the same pass as the summary.
- `Evidence` has the counts of `calls` and `kernels`. `causes` shares the calls out among the rules.
- For any other table, it passes a function that counts the table to `Evidence.counted`.
"""
