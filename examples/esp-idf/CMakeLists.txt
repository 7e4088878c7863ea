cmake_minimum_required(VERSION 3.16)

if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/components/hil)
  message(FATAL_ERROR "The harness is missing. In this folder, run: hil export-harness components/hil")
endif()

set(COMPONENTS main)
include($ENV{IDF_PATH}/tools/cmake/project.cmake)
project(trend)
