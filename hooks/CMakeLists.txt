cmake_minimum_required(VERSION 3.20)
project(rocproxy CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -Wshadow)

# Parsing the standard headers takes most of a small file's compile time, so each library is compiled
# as one unit. Two files of one namespace therefore cannot have private things of the same name.
option(CMAKE_UNITY_BUILD "Compile the sources of a library together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# A library that is preloaded into other people's programs: it needs only glibc, exports only
# what exports.map lists, and is never unloaded.
function(add_preloaded_library name)
  add_library(${name} MODULE ${ARGN})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} pthread)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:-z,defs LINKER:-z,nodelete LINKER:--gc-sections LINKER:--version-script=${exports})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
  install(TARGETS ${name} DESTINATION rocproxy/lib)
endfunction()

install(FILES include/rocproxy/plugin.h DESTINATION rocproxy/include/rocproxy)

add_subdirectory(launcher)
add_subdirectory(shim)
add_subdirectory(sim)
