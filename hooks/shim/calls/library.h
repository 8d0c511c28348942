// The symbols of HIP that are redirected, and HIP's version.
#pragma once

#include "calls/api.h"
#include "redirect/redirect.h"

namespace rocproxy::calls {

struct Export {
  const Api* api;
  uint8_t number;      // of the function, as in a record
  bool is_per_thread;  // a null stream means the thread's own
};

extern redirect::Family family;

// Both are filled when HIP is first loaded, and have the same order.
extern Export exports[kMostSymbols];
extern redirect::Function functions[kMostSymbols];

// Whether a call that returns to `caller` is one that HIP makes to its own export, directly or
// through a tool that wraps the function.
bool is_hips_own_call(const Export& called, const void* caller);

// Writes the names of the functions to the spool: HIP's, and then RCCL's.
void announce_functions();

// Writes the version of the HIP that has `function` to the spool.
void announce_version(const void* function);

}  // namespace rocproxy::calls
