set(sources
  decoder/decode.cpp
  library.cpp
  memory/atomics.cpp
  memory/buffer.cpp
  memory/exchange.cpp
  memory/flat.cpp
  memory/formats.cpp
  memory/lds.cpp
  memory/scalar_memory.cpp
  memory/spaces.cpp
  memory/transfer.cpp
  scalar/arithmetic.cpp
  scalar/control.cpp
  scheduler/dispatch.cpp
  scheduler/plan.cpp
  scheduler/program.cpp
  scheduler/rounds.cpp
  scheduler/workers.cpp
  scheduler/workgroup.cpp
  targets/gfx90a.cpp
  targets/target.cpp
  vector/compare.cpp
  vector/convert.cpp
  vector/cross_lane.cpp
  vector/dpp.cpp
  vector/float.cpp
  vector/integer.cpp
  vector/lanewise.cpp
  vector/matrix.cpp
  vector/operands.cpp
  wave/instruction.cpp
  wave/peers.cpp
  wave/store_buffer.cpp
  wave/watch.cpp)

# The same sources make a library for any CPU and one for AVX2, and the simulator loads one of them.
function(add_emulator name)
  add_preloaded_library(${name} ${sources})
  target_include_directories(${name} PRIVATE ..)
  # Nothing may be fused, or the two would round differently. The rest lets loops vectorise.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
    -fno-strict-aliasing -fopenmp-simd ${ARGN})
  # Conditions are joined with & and | to keep branches out of loops, and a few loops stay scalar.
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    target_compile_options(${name} PRIVATE -Wno-bitwise-instead-of-logical -Wno-pass-failed)
  endif()
  # With full debug information it takes half as long again to build.
  target_compile_options(${name} PRIVATE $<$<CONFIG:RelWithDebInfo>:-g1>)
endfunction()

add_emulator(rocproxy_compute)
add_emulator(rocproxy_compute_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
# clang-tidy would otherwise check each source twice.
set_target_properties(rocproxy_compute PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
