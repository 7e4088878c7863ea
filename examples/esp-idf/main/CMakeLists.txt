# network.c is the runtime: it defines the functions of hil/runtime.h.
idf_component_register(
  SRCS port.c ../../zephyr/src/network.c
  PRIV_REQUIRES hil esp_driver_uart esp_timer
  WHOLE_ARCHIVE)
