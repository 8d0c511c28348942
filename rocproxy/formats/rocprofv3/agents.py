"""Tells which GPU rocprofv3 means by an agent. `--agent-index` gives it three ways to name one.

"GPU 2" counts the GPUs alone. "Agent 2" counts the CPUs too: by default among the agents that the
process can see, and with `absolute` among all of the machine's.
"""

from pathlib import Path

import pandas as pd

from rocproxy.formats.import_.reading import Reading


def gpus_by_agent(
    path: Path, used: set[int], by_type: bool, agents: pd.DataFrame | None, reading: Reading
) -> pd.DataFrame:
    """Return `gpu` and `agent` by the number that the kernel trace at `path` gives a GPU.

    `used` has the numbers that it uses, and `agents` is the process's list of agents.
    """
    if agents is None or agents.empty:
        numbers = sorted(used)
        positions = pd.array(numbers if by_type else range(len(numbers)), "Int32")
        return pd.DataFrame({"agent": None, "gpu": positions}, pd.Index(numbers, dtype="int64"))
    listed = agents[agents["Agent_Type"] == "GPU"].drop_duplicates("Logical_Node_Id")
    listed = listed.sort_values("Logical_Node_Id", ignore_index=True)
    gpus = pd.DataFrame({"agent": listed["Name"].astype(object), "gpu": listed.index})
    gpus = gpus.astype({"gpu": "Int32"})
    columns = [name for name in ("Logical_Node_Id", "Node_Id") if name in listed]
    ways = [gpus] if by_type else [gpus.set_axis(pd.Index(listed[name])) for name in columns]
    fitting = [way for way in ways if way.index.is_unique and used <= set(way.index)]
    if not fitting:
        reading.notes.append(
            f"The list of agents lacks some that {path} names, so their GPUs are unknown."
        )
        return ways[0].assign(gpu=pd.array([None] * len(gpus), "Int32"), agent=None)
    if len({tuple(way["gpu"].loc[sorted(used)]) for way in fitting}) > 1:
        reading.notes.append(
            f"The agents in {path} are read as rocprofv3 numbers them by default. After "
            "--agent-index absolute they are other GPUs: use type-relative, which is plain."
        )
    return fitting[0]
