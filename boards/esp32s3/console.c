// The console, with or without ESP-IDF. It listens on UART0 and on USB-Serial/JTAG, and answers
// where it last heard the host. ESP32-S3 Technical Reference Manual, chapters 26 and 33.
#include "console.h"

#include <stdbool.h>

#include "bare_metal.h"
#include "board_config.h"
#include "esp_registers.h"
#include "hil/port.h"
#include "systimer.h"

#define UART_FIFO REG32(0x60000000)
#define UART_CLKDIV REG32(0x60000014)
#define UART_STATUS REG32(0x6000001C)
#define UART_RX_COUNT (UART_STATUS & 0x3FF)
#define UART_TX_COUNT (UART_STATUS >> 16 & 0x3FF)
#define UART_TX_ROOM 126
#define UART_CLK_CONF REG32(0x60000078)
#define UART_CLK_CONF_XTAL (3u << 20)
#define UART_CLK_CONF_ENABLES (1u << 22 | 1u << 24 | 1u << 25)
#define XTAL_HZ 40000000u

#define USB_EP1 REG32(USB_BASE)
#define USB_EP1_CONF REG32(USB_BASE + 4)
#define USB_EP1_CONF_WR_DONE (1u << 0)
#define USB_EP1_CONF_TX_FREE (1u << 1)
#define USB_EP1_CONF_RX_AVAILABLE (1u << 2)
// With nobody at the other end, USB never takes a packet. A host that has been heard there may only
// be busy, and gets longer.
#define USB_PATIENCE_US 50000u
#define USB_PATIENCE_WITH_HOST_US 5000000u
// A full packet of 64 would leave the host waiting for more.
#define USB_PACKET 63

static enum { UART = 1, USB = 2 } listeners = UART | USB;

void esp32s3_start_console(void) {
  uint32_t sixteenths = (XTAL_HZ * 16 + BAUD / 2) / BAUD;
  while (UART_TX_COUNT) continue;
  UART_CLK_CONF = UART_CLK_CONF_XTAL | UART_CLK_CONF_ENABLES;
  UART_CLKDIV = sixteenths % 16 << 20 | sixteenths / 16;
}

uint8_t hil_port_read(void) {
  for (;;) {
    if (UART_RX_COUNT) {
      listeners = UART;
      return (uint8_t)UART_FIFO;
    }
    if (USB_EP1_CONF & USB_EP1_CONF_RX_AVAILABLE) {
      listeners = USB;
      return (uint8_t)USB_EP1;
    }
  }
}

static bool usb_has_room(void) {
  uint64_t start = esp32s3_microseconds();
  uint32_t patience = listeners == USB ? USB_PATIENCE_WITH_HOST_US : USB_PATIENCE_US;
  while (!(USB_EP1_CONF & USB_EP1_CONF_TX_FREE)) {
    if (esp32s3_microseconds() - start > patience) return false;
  }
  return true;
}

static void write_usb(uint8_t byte) {
  static uint32_t waiting;
  if (!usb_has_room()) {
    listeners = UART;
    return;
  }
  USB_EP1 = byte;
  if (++waiting == USB_PACKET || byte == '\n') {
    USB_EP1_CONF = USB_EP1_CONF_WR_DONE;
    waiting = 0;
  }
}

void hil_port_write(uint8_t byte) {
  if (listeners & USB) write_usb(byte);
  if (listeners & UART) {
    while (UART_TX_COUNT >= UART_TX_ROOM) continue;
    UART_FIFO = byte;
  }
}
