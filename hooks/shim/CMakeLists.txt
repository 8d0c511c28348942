add_preloaded_library(rocproxy_shim
  attach.cpp
  feature_list.cpp
  forks.cpp
  loads.cpp
  roctx.cpp
  service.cpp
  base/clock.cpp
  base/process_fence.cpp
  base/settings.cpp
  calls/api_list.cpp
  calls/calls.cpp
  calls/entries_x86_64.cpp
  calls/library.cpp
  calls/memory.cpp
  calls/streams.cpp
  calls/transfers.cpp
  calls/rccl/communicators.cpp
  calls/rccl/libraries.cpp
  calls/rccl_calls.cpp
  children/endings.cpp
  children/exec_hooks.cpp
  children/inheritance.cpp
  children/launcher.cpp
  children/loadable.cpp
  children/namespace_hooks.cpp
  children/spool_folder.cpp
  copies/copies.cpp
  elf/object.cpp
  elf/symbols.cpp
  hsa/api.cpp
  kernels/blits.cpp
  kernels/kernels.cpp
  kernels/line_tables.cpp
  markers/log.cpp
  markers/ranges.cpp
  markers/selection.cpp
  plugins/expansion.cpp
  plugins/loader.cpp
  process/process.cpp
  queue/control_hooks.cpp
  queue/injector.cpp
  queue/lifetime_hooks.cpp
  queue/recorder.cpp
  queue/registry.cpp
  queue/reservations.cpp
  queue/simple_proxy_queue.cpp
  queue/submit_hooks.cpp
  redirect/redirect.cpp
  shmem/backend.cpp
  shmem/calls.cpp
  shmem/report.cpp
  shmem/search.cpp
  shmem/tap.cpp
  shmem/words.cpp
  shmem/api/patches.cpp
  shmem/api/thunk_x86_64.cpp
  shmem/mpi/calls.cpp
  shmem/mpi/handles.cpp
  shmem/mpi/hooks.cpp
  shmem/transport/completions.cpp
  shmem/transport/layout_check.cpp
  shmem/transport/pickups.cpp
  shmem/transport/submits.cpp
  shmem/transport/transport.cpp
  spool/events.cpp
  spool/file.cpp
  spool/room.cpp
  spool/thread_log.cpp
  spool/writer.cpp
  stacks/frame_rule.cpp
  stacks/objects.cpp
  stacks/python/codes.cpp
  stacks/python/interpreter.cpp
  stacks/python/layout.cpp
  stacks/python/reader.cpp
  stacks/stacks.cpp
  stacks/unwinder.cpp
  status/callbacks.cpp
  status/copy_backlog.cpp
  status/live_signals.cpp
  status/snapshots.cpp
  status/waits.cpp
  timing/gpu_clock.cpp
  timing/program_signals.cpp
  timing/queue_timer.cpp
  timing/timing.cpp
  tools/entries.cpp
  tools/hardware_queue.cpp
  tools/hooks.cpp
  tools/intercept_queue.cpp)
target_include_directories(rocproxy_shim PRIVATE ../include)
# The shim throws nothing: an exception could only end the traced program.
target_compile_options(rocproxy_shim PRIVATE -fno-exceptions -fno-rtti -ftls-model=initial-exec)

# The code that runs for each packet is compiled file by file, so that what the compiler inlines
# there does not depend on the rest of the shim. Tests can also replace one of these files.
get_target_property(per_packet rocproxy_shim SOURCES)
list(FILTER per_packet INCLUDE REGEX "^queue/")
list(APPEND per_packet
  calls/calls.cpp
  plugins/expansion.cpp
  shmem/transport/pickups.cpp
  shmem/transport/submits.cpp
  stacks/python/reader.cpp
  stacks/stacks.cpp
  stacks/unwinder.cpp
  timing/gpu_clock.cpp
  timing/program_signals.cpp
  tools/intercept_queue.cpp)
set_source_files_properties(${per_packet} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(order)
