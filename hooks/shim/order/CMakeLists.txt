# It has the shim's file name, so that whatever looks for the shim in HSA_TOOLS_LIB accepts it.
add_library(rocproxy_order MODULE order.cpp)
set_target_properties(rocproxy_order PROPERTIES OUTPUT_NAME rocproxy_shim)
target_link_libraries(rocproxy_order PRIVATE ${CMAKE_DL_LIBS})
target_link_options(rocproxy_order PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
install(TARGETS rocproxy_order DESTINATION rocproxy/lib/order)
