# Every C file in this folder is a part of the harness.
file(GLOB hil_sources ${CMAKE_CURRENT_LIST_DIR}/*.c)
