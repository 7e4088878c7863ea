cmake_minimum_required(VERSION 3.20)

if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/harness)
  message(FATAL_ERROR "The harness is missing. In this folder, run: hil export-harness harness")
endif()
list(APPEND EXTRA_ZEPHYR_MODULES ${CMAKE_CURRENT_SOURCE_DIR}/harness)

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(trend C)
target_sources(app PRIVATE src/network.c)
