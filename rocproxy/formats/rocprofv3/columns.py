"""The files and columns of rocprofv3's CSV output, by ROCm version."""

# A file is called <name>_<one of these>.csv.
KERNEL_FILE = "kernel_trace"
COPY_FILE = "memory_copy_trace"
MARKER_FILE = "marker_api_trace"
HIP_FILE = "hip_api_trace"
ALLOCATION_FILE = "memory_allocation_trace"
AGENT_FILE = "agent_info"
STATS_FILE = "kernel_stats"
HIP_STATS_FILE = "hip_api_stats"

KERNEL_KIND = "KERNEL_DISPATCH"
COPY_KIND = "MEMORY_COPY"  # A direction is this, `_`, and one of DIRECTIONS in capitals.
ALLOCATION_KIND = "MEMORY_ALLOCATION"
HIP_DOMAIN = "HIP_RUNTIME_API"
MARKER_DOMAINS = ("MARKER_CORE_API", "MARKER_CORE_RANGE_API")

TIMES = ("Start_Timestamp", "End_Timestamp")
SIZES = tuple(f"{size}_Size_{axis}" for size in ("Workgroup", "Grid") for axis in "XYZ")

_QUEUE = ("Kind", "Agent_Id", "Queue_Id")
_THREAD = ("Thread_Id", "Dispatch_Id")
_KERNEL = ("Kernel_Id", "Kernel_Name", "Correlation_Id", *TIMES)
_SEGMENTS = ("Private_Segment_Size", "Group_Segment_Size")
# LDS_Block_Size is the kernel's static size, rounded up to 512. Scratch_Size is the packet's.
_RESOURCES = ("LDS_Block_Size", "Scratch_Size", "VGPR_Count", "Accum_VGPR_Count", "SGPR_Count")

# By the first version that writes them. From 7.0 an agent is "Agent 4", and before that 4.
KERNEL_COLUMNS = {
    "6.2": (*_QUEUE, *_KERNEL, *_SEGMENTS, *SIZES),
    "6.3": (*_QUEUE, *_THREAD, *_KERNEL, *_SEGMENTS, *SIZES),
    "7.0": (*_QUEUE, "Stream_Id", *_THREAD, *_KERNEL, *_RESOURCES, *SIZES),
}

_COPY = ("Source_Agent_Id", "Destination_Agent_Id", "Correlation_Id", *TIMES)
COPY_COLUMNS = {
    "6.2": ("Kind", "Direction", *_COPY),
    "7.0": ("Kind", "Direction", "Stream_Id", *_COPY),
}

ALLOCATION_COLUMNS = (
    *("Kind", "Operation", "Agent_Id", "Allocation_Size", "Address"),
    *("Correlation_Id", *TIMES),
)

# Also those of the HIP and HSA API traces. For a marker, Function is its message.
MARKER_COLUMNS = ("Domain", "Function", "Process_Id", "Thread_Id", "Correlation_Id", *TIMES)

STATS_COLUMNS = (
    *("Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"),
    *("MinNs", "MaxNs", "StdDev"),
)

# Those of its many columns that tell what an agent is.
AGENT_COLUMNS = ("Node_Id", "Logical_Node_Id", "Agent_Type", "Name")
