# The builtin runtime. The plan that it runs is generated from the model.
file(GLOB sources ${CMAKE_CURRENT_LIST_DIR}/*.c)

if(ESP_PLATFORM)
  # The harness calls back into the runtime, and ESP-IDF links its archives once, in order.
  idf_component_register(SRCS ${sources} INCLUDE_DIRS . REQUIRES harness WHOLE_ARCHIVE)
else()
  add_library(hil_runtime OBJECT ${sources})
  target_include_directories(hil_runtime PUBLIC .)
  target_link_libraries(hil_runtime PUBLIC hil_harness)
endif()

# A fused multiply-add rounds once where the reference rounds twice, and only some cores have one.
if(NOT CMAKE_BUILD_EARLY_EXPANSION)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
endif()
