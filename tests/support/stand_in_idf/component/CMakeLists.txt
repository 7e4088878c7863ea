# A stand-in for esp-tflite-micro. Every header that hil's adapter asks for leads to tflm.h.
foreach(name arena_allocator/single_arena_buffer_allocator memory_helpers
    memory_planner/greedy_memory_planner micro_interpreter micro_log micro_mutable_op_resolver
    micro_profiler_interface micro_resource_variable)
  file(CONFIGURE OUTPUT tensorflow/lite/micro/${name}.h CONTENT "#include \"tflm.h\"\n")
endforeach()
idf_component_register(SRCS log.cc INCLUDE_DIRS . ${CMAKE_CURRENT_BINARY_DIR})
