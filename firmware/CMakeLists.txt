# One bare-metal image: harness, architecture, board port, runtime and model.
#   HIL_ARCH       a folder of arch/
#   HIL_ENGINE     folders of runtime/: an engine, or pipeline, or both
#   HIL_UNUSED     sources of the engine that the model never calls, and that are not compiled
#   HIL_SHARED     beside pipeline, the number of the engine's models
#   HIL_BOARD      the folder with the board's port, and with link.ld if it has its own
#   HIL_GENERATED  the folder with the model, identity.c, board_config.h and memory.ld
cmake_minimum_required(VERSION 3.25)
project(hil_firmware C)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()

add_compile_options($<$<COMPILE_LANGUAGE:C>:-std=gnu11> -Wall -Wextra -g -ffunction-sections -fdata-sections)

if(DEFINED HIL_SHARED)
  add_compile_definitions(HIL_SHARED_ARENA=${HIL_SHARED})
endif()

add_subdirectory(harness)
foreach(folder ${HIL_ENGINE})
  add_subdirectory(runtime/${folder})
endforeach()
if(HIL_UNUSED)
  set_source_files_properties(${HIL_UNUSED} TARGET_DIRECTORY hil_runtime PROPERTIES HEADER_FILE_ONLY ON)
endif()

file(GLOB sources arch/*.c arch/${HIL_ARCH}/*.c ${HIL_BOARD}/*.c ${HIL_GENERATED}/*.c ${HIL_GENERATED}/*.cc)
set(linker_script ${HIL_BOARD}/link.ld)
if(NOT EXISTS ${linker_script})
  set(linker_script ${CMAKE_CURRENT_SOURCE_DIR}/arch/${HIL_ARCH}/link.ld)
endif()

add_executable(firmware ${sources})
set_target_properties(firmware PROPERTIES SUFFIX .elf)
target_include_directories(firmware PRIVATE arch arch/${HIL_ARCH} ${HIL_BOARD} ${HIL_GENERATED})
foreach(library hil_harness hil_runtime hil_pipeline)
  if(TARGET ${library})
    target_link_libraries(firmware PRIVATE ${library})
  endif()
endforeach()
# Both linkers look for an included script in the folder they run in.
configure_file(${HIL_GENERATED}/memory.ld memory.ld COPYONLY)
target_link_options(firmware PRIVATE -T${linker_script} -Wl,--gc-sections -Wl,--entry=hil_reset)
