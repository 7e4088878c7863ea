# The adapter for TensorFlow Lite Micro. With ESP-IDF, TFLM is the component that
# idf_component.yml names. Otherwise it is the user's library:
#   HIL_TFLM_LIBRARY, HIL_TFLM_INCLUDES, HIL_TFLM_DEFINES
if(ESP_PLATFORM)
  # The component has a DebugLog of its own, which prints to the console.
  idf_component_register(SRCS adapter.cc INCLUDE_DIRS . REQUIRES harness WHOLE_ARCHIVE)
else()
  add_library(hil_runtime OBJECT adapter.cc log.cc)
  target_include_directories(hil_runtime PUBLIC .)
  target_include_directories(hil_runtime SYSTEM PUBLIC ${HIL_TFLM_INCLUDES})
  target_compile_definitions(hil_runtime PUBLIC ${HIL_TFLM_DEFINES})
  target_compile_options(hil_runtime PUBLIC
    "$<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17;-fno-rtti;-fno-exceptions;-fno-threadsafe-statics>")
  target_link_libraries(hil_runtime PUBLIC hil_harness ${HIL_TFLM_LIBRARY})
endif()
