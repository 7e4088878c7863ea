# The runtime of functions, pipelines and models that share an image. generated/code.cmake lists
# the functions' code_sources and code_libraries, and gives each source its own settings.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
if(NOT CMAKE_BUILD_EARLY_EXPANSION)
  include(${root}/generated/code.cmake)
endif()
set(sources pipeline.c ${root}/generated/code/chains.c ${code_sources})

if(ESP_PLATFORM)
  # The constructors of the last source run first.
  idf_component_register(SRCS heap_idf.c ${sources} constructors_idf.c
    INCLUDE_DIRS . REQUIRES harness WHOLE_ARCHIVE)
  set(library ${COMPONENT_LIB})
  # ESP-IDF makes errors of warnings, but code that builds for the other boards must build here.
  # A later -Wno-error=all would not undo its -Werror=all.
  get_target_property(options ${library} COMPILE_OPTIONS)
  set_target_properties(${library} PROPERTIES
    COMPILE_OPTIONS "$<FILTER:${options},EXCLUDE,^-Werror(=all)?$>")
else()
  add_library(hil_pipeline OBJECT heap.c ${sources})
  target_include_directories(hil_pipeline PRIVATE . ../../arch)
  target_link_libraries(hil_pipeline PUBLIC hil_harness)
  target_compile_options(hil_pipeline PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17;-fno-rtti;-fno-exceptions;-fno-threadsafe-statics>")
  set(library hil_pipeline)
endif()
if(code_libraries AND ESP_PLATFORM)
  # These come after ESP-IDF's components and may call any of them, so the group holds those too.
  target_link_options(${library} INTERFACE -Wl,--start-group)
  target_link_libraries(${library} PUBLIC ${code_libraries} -Wl,--end-group)
elseif(code_libraries)
  target_link_libraries(${library} PUBLIC -Wl,--start-group ${code_libraries} -Wl,--end-group)
endif()
