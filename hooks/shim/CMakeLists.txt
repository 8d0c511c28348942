add_preloaded_library(rocproxy_shim
  attach.cpp
  clock.cpp
  copies.cpp
  kernels.cpp
  process.cpp
  process_fence.cpp
  service.cpp
  settings.cpp
  hsa/api.cpp
  plugins/expansion.cpp
  plugins/injector.cpp
  plugins/loader.cpp
  queue/control_hooks.cpp
  queue/lifetime_hooks.cpp
  queue/recorder.cpp
  queue/registry.cpp
  queue/reservations.cpp
  queue/simple_proxy_queue.cpp
  queue/submit_hooks.cpp
  spool/events.cpp
  spool/file.cpp
  spool/thread_log.cpp
  spool/writer.cpp
  stacks/frame_rule.cpp
  stacks/objects.cpp
  stacks/stacks.cpp
  stacks/unwinder.cpp
  timing/gpu_clock.cpp
  timing/program_signals.cpp
  timing/queue_timer.cpp
  timing/timing.cpp)
target_include_directories(rocproxy_shim PRIVATE ../include)
# The shim throws nothing: an exception could only end the traced program.
target_compile_options(rocproxy_shim PRIVATE -fno-exceptions -fno-rtti -ftls-model=initial-exec)
