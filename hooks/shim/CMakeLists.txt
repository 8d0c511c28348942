add_preloaded_library(rocproxy_shim
  attach.cpp
  clock.cpp
  kernels.cpp
  process.cpp
  process_fence.cpp
  service.cpp
  settings.cpp
  hsa/api.cpp
  queue/control_hooks.cpp
  queue/lifetime_hooks.cpp
  queue/recorder.cpp
  queue/registry.cpp
  queue/reservations.cpp
  queue/simple_proxy_queue.cpp
  queue/submit_hooks.cpp
  spool/events.cpp
  spool/file.cpp
  spool/writer.cpp)
target_include_directories(rocproxy_shim PRIVATE ../include)
# The shim throws nothing: an exception could only end the traced program.
target_compile_options(rocproxy_shim PRIVATE -fno-exceptions -fno-rtti -ftls-model=initial-exec)
