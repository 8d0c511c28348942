// What the trace is told about rocSHMEM as a whole.
#pragma once

#include <string_view>

#include "rocproxy/spool.h"

namespace rocproxy::shmem {

// Writes a Shmem event, which `recognised` then returns. An empty `vendor` keeps the last one.
void report(const spool::Shmem& shmem, std::string_view vendor = {});

// What the last Shmem event said.
spool::Shmem recognised();

// In a forked child.
void forget_report();

}  // namespace rocproxy::shmem
