# hil's harness, as an ESP-IDF component or as the CMake library hil_harness. Zephyr reads
# zephyr/module.yml instead. Your code gives it the functions of hil/port.h and hil/runtime.h.
include(${CMAKE_CURRENT_LIST_DIR}/sources.cmake)

if(ESP_PLATFORM)
  # The harness and your code call each other, and ESP-IDF links components in one pass.
  idf_component_register(SRCS ${hil_sources} INCLUDE_DIRS include WHOLE_ARCHIVE)
else()
  add_library(hil_harness OBJECT ${hil_sources})
  target_include_directories(hil_harness PUBLIC include)
endif()
