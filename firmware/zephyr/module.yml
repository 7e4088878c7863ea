name: hil
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
