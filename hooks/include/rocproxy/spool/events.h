// Events: the rare facts that records rely on.
#pragma once

#include <cstdint>

namespace rocproxy::spool {

enum class EventKind : uint32_t {
  kAnchor = 1,
  kFact,
  kAgent,
  kQueueCreated,
  kQueuePriority,
  kQueueError,
  kQueueDestroyed,
  kCodeObject,
  kKernel,
  kHostObject,
  kReturnAddress,
  kStack,
  kSender,
  kShmem,
  kPython,
  kPythonCode,
};

// Followed by the structure of its kind, then `text_bytes` of text, then padding to `bytes`.
struct Event {
  EventKind kind;
  uint32_t bytes;  // all of it, this header included; a multiple of 8
  uint32_t text_bytes;
  uint32_t unused;
  uint64_t ticks;
};

// The clocks at the event's ticks. A spool opens with two; more follow, at most a second apart.
struct Anchor {
  int64_t boot_ns;  // CLOCK_BOOTTIME, the clock of the trace
  int64_t wall_ns;  // CLOCK_REALTIME
};

enum class FactKey : uint32_t {
  kCommand = 1,    // arguments with their secrets masked, each ended by NUL
  kVariable,       // NAME=value or NAME, for each that starts with a prefix in ROCPROXY_KEEP_ENV
  kRuntimeFile,    // the resolved path of the HSA runtime, once for each hsa_init that starts it
  kRuntimeApi,     // the versions and sizes of its API tables
  kBlindSpot,      // a sentence: why this process may have sent packets that are not recorded
  kPlugin,         // the name of a plugin that was loaded
  kPluginError,    // a sentence: a plugin was not loaded, or had changes refused
  kShmemFunction,  // a number, a space and the symbol of a patched function, at its first call
  kShmemNote,      // a sentence: which host calls are not recorded, or not by name
  kToolNote,       // a sentence: which figures another profiler in the process makes unknown
  kHipFunctions,   // the names of the functions whose calls are recorded, each ended by a space
  kHipVersion,     // such as 6.3.42134
  kCodeCopy,       // a code object's address, size and the name of its copy or nothing, with spaces
  kShmemBackend,   // the class of the backend that rocSHMEM started, less "Backend", such as IPC
  kShmemHeap,      // the symmetric heap's address and size, with a space
};

struct Fact {  // text: the value
  FactKey key;
  uint32_t unused;
};

struct Agent {  // text: its name, such as gfx90a
  uint64_t handle;
  uint32_t node;  // the driver's number for it
  int32_t gpu;    // its position among the GPUs; -1 for any other agent
};

enum class QueueMode : uint32_t {
  kProxied,
  kUnproxied,            // works, but none of its packets is recorded
  kProxiedWithoutDepth,  // the GPU's read index is hidden, so its records' depths mean nothing
};

struct QueueCreated {  // text: why it is not proxied
  uint32_t queue;      // from 1; never repeats in a process
  QueueMode mode;
  uint64_t agent;        // handle; 0 for a soft queue
  uint64_t ring;         // the real ring's address
  uint64_t hsa_id;       // hsa_queue_t.id
  uint64_t first_index;  // its write index when we first saw it
  uint32_t size;         // slots
  uint32_t type;         // hsa_queue_type_t
};

struct QueuePriority {
  uint32_t queue;
  uint32_t priority;  // hsa_amd_queue_priority_t; normal until this event
};

struct QueueError {  // text: the runtime's message
  uint32_t queue;
  uint32_t status;
};

struct QueueDestroyed {  // the last values of its QueueState
  uint32_t queue;
  uint32_t unused;
  uint64_t reserved;
  uint64_t submitted;
  uint64_t consumed;
  uint64_t lost;
  uint64_t injected;
  uint64_t unrecorded[3];
};

struct CodeObject {  // text: its URI, or nothing if the loader has none
  uint64_t base;     // the device addresses that it covers
  uint64_t bytes;
  uint32_t code_epoch;
  uint32_t unused;
};

struct Kernel {  // text: its symbol, as the runtime spells it
  uint64_t object;
  uint64_t agent;
  uint32_t code_epoch;
  uint32_t has_descriptor;
  uint8_t descriptor[64];
};

// The next five are numbered from 1, each kind by itself, and come before what refers to them.

struct HostObject {  // an executable or a library. text: its path, as /proc/self/maps has it
  uint32_t object;
  uint32_t build_id_bytes;
  uint64_t base;   // what the loader first added to its addresses
  uint64_t start;  // its lowest address, without the base
  uint64_t bytes;  // of the file; 0 if that was gone
  int64_t modified_ns;
  uint8_t build_id[64];
};

struct ReturnAddress {  // text: in HIP, the name under which its function logs, if any
  uint32_t address;
  uint32_t object;
  uint64_t offset;         // without the object's base
  uint64_t callee_offset;  // the imported function that was called
  uint32_t callee_object;  // 0 for any other call
  uint32_t unused;
};

// text: a code object's file, name and line table, as they lie in memory
struct PythonCode {
  uint32_t code;
  int32_t first_line;
  uint32_t file_bytes;
  uint32_t name_bytes;
  uint32_t table_bytes;
  uint8_t file_width;  // the bytes in a character: 1, 2 or 4
  uint8_t name_width;
  uint16_t minor;  // the 12 of Python 3.12
};

// text: the function that was called, then the frames from the innermost, with spaces. A frame is a
// ReturnAddress, or a PythonCode, a colon and an instruction. A last word `^N` stands for all the
// frames of stack N.
struct Stack {
  uint32_t stack;
  uint32_t unused;
};

struct Sender {
  uint32_t sender;
  uint32_t tid;
  uint32_t stack;
  uint32_t unused;
};

struct Python {      // the process has CPython
  uint32_t object;   // the HostObject that holds it
  uint32_t version;  // PY_VERSION_HEX; 0 before 3.10
  uint32_t is_readable;
  uint32_t unused;
};

static_assert(sizeof(Event) == 24);

}  // namespace rocproxy::spool
