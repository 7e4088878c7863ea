# The harness and its port as a Zephyr library. `hil export-harness` puts the harness one folder up.
if(CONFIG_HIL)
  include(${CMAKE_CURRENT_LIST_DIR}/../sources.cmake)
  zephyr_library_named(hil)
  zephyr_library_sources(${hil_sources} port.c)
  zephyr_library_sources_ifdef(CONFIG_HIL_REPORT_FAULTS faults.c)
  zephyr_include_directories(../include)
endif()
