// The kernels with which HIP and OpenCL copy, fill and wait on the program's own queues. Their
// common runtime, CLR, names them __amd_rocclr_*.
#pragma once

#include <span>
#include <string_view>

#include "abi/aql.h"
#include "gpu/memory.h"
#include "kernels/code_object.h"

namespace rocproxy::sim {

constexpr std::string_view kClrPrefix = "__amd_rocclr_";

struct ClrLaunch {
  const Memory& memory;
  const aql::Dispatch& dispatch;
  std::span<const Parameter> parameters;
};

// Does a kernel's work on the CPU. Returns false if it has to wait, and is then called again.
using ClrBlit = bool (*)(const ClrLaunch&);

// The stand-in for a kernel, named without prefix or suffix; null if there is none. Signatures
// change between releases, and the number of parameters tells which one this is.
ClrBlit find_clr_blit(std::string_view name, size_t parameters);

}  // namespace rocproxy::sim
