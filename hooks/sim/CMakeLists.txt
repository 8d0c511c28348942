add_preloaded_library(rocproxy_sim
  base/machine.cpp
  base/notice.cpp
  driver/dmabuf.cpp
  driver/driver.cpp
  driver/libc_endings.cpp
  driver/libc_files.cpp
  driver/libc_folders.cpp
  driver/libc_status.cpp
  driver/libdrm_amdgpu.cpp
  driver/libdrm_buffers.cpp
  driver/paths.cpp
  driver/sharing.cpp
  driver/sysfs.cpp
  eager/eager.cpp
  eager/handlers.cpp
  gpu/events.cpp
  gpu/kernel_log.cpp
  gpu/log.cpp
  gpu/memory.cpp
  gpu/memory_file.cpp
  gpu/pages.cpp
  kernels/clr_blit.cpp
  kernels/code_object.cpp
  kernels/emulation.cpp
  kernels/kernels.cpp
  kernels/msgpack.cpp
  kernels/rocr_blit.cpp
  queues/aql_execute.cpp
  queues/aql_queue.cpp
  queues/engine.cpp
  queues/jitter.cpp
  queues/running_kernel.cpp
  queues/scratch.cpp
  queues/sdma_queue.cpp)
# They undefine _FORTIFY_SOURCE, which has to happen before the first header.
set_source_files_properties(driver/libc_files.cpp driver/libc_status.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(compute)
