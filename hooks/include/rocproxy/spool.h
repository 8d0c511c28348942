// The spool: the only contract between the shim, which writes it, and the collector.
//
// The launcher makes a folder and names it in ROCPROXY_SPOOL. The folder holds:
//
//   tally               one LaunchCounters, zeroed and reserved on disk by the launcher
//   <pid>-<n>.spool     one per process that has something to record; no name ever repeats
//
// A spool starts as one page with its Header. Everything else is added to its end when it is first
// needed, at a page boundary, and never moves:
//
//   Header --queues_offset--> QueueState x kMaxQueues
//          --table_offsets--> the pieces of the chunk table: Chunk --offset--> the chunk's bytes
//
// A spool gets its name once its header is whole. Its writer holds an exclusive flock on it until
// the process exits, is killed or calls exec, so a reader that gets a shared lock knows that
// nothing more will come. Nothing in the file depends on a clean exit.
//
// A chunk has one writer at a time, and its state says who may touch it:
//
//   kFree --shim--> kOpen --shim--> kClosed --collector--> kFree
//
// The shim sets every other field of a Chunk before kOpen, and raises `committed` only over whole
// records. A reader takes `state`, then `committed`, then the bytes. It frees a closed chunk once
// the records are safe in the trace, by storing kFree to `state` and to nothing else. Just
// before that it may punch a hole where the bytes were, unless the chunk is `pooled`.
//
// An event or a record is committed before any record that relies on it. So a reader that reads
// `committed` of the record chunks first, and looks for event chunks afterwards, knows every queue
// and kernel. DECODERS, in rocproxy/capture/decode/decoders.py, says which records rely on which.
//
// Times are ticks, which Anchor events map to nanoseconds. Fields are little-endian.
#pragma once

#include "rocproxy/spool/calls.h"
#include "rocproxy/spool/events.h"
#include "rocproxy/spool/file.h"
#include "rocproxy/spool/records.h"
#include "rocproxy/spool/shmem.h"
#include "rocproxy/spool/snapshots.h"
