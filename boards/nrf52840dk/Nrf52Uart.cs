// nRF52840 Product Specification, UART and UARTE: one block that is either, as ENABLE says.
// Renode's own model is fixed to one of them. This one is for polling, and raises no interrupt.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System.Collections.Generic;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.UART;

    public class Nrf52Uart : UARTBase, IDoubleWordPeripheral, IKnownSize
    {
        public Nrf52Uart(IMachine machine) : base(machine)
        {
            bus = machine.SystemBus;
        }

        public long Size => 0x1000;

        public override Bits StopBits => Bits.One;

        public override Parity ParityBit => Parity.None;

        public override uint BaudRate => 115200;

        public override void Reset()
        {
            base.Reset();
            values.Clear();
            isListening = isReceiving = false;
        }

        public override void WriteChar(byte value)
        {
            if(isListening) base.WriteChar(value);
        }

        public uint ReadDoubleWord(long offset)
        {
            if(offset == RxReady) return Count > 0 ? 1u : 0;
            if(offset == RxData) return TryGetCharacter(out var value) ? value : 0u;
            return Get(offset);
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            values[offset] = value;
            if(offset == StartRx) StartReceiving();
            if(offset == StopRx) isListening = isReceiving = false;
            if(offset == StartTx && Get(Enable) == WithDma) SendBuffer();
            if(offset == TxData && Get(Enable) == WithoutDma)
            {
                TransmitCharacter((byte)value);
                values[TxReady] = 1;
            }
        }

        protected override void CharWritten()
        {
            while(isReceiving && TryGetCharacter(out var value))
            {
                bus.WriteByte(Get(RxPointer) + received++, value);
                if(received < Get(RxMost)) continue;
                values[RxAmount] = received;
                values[RxEnded] = 1;
                isReceiving = false;
            }
        }

        protected override void QueueEmptied() { }

        private void StartReceiving()
        {
            isListening = Get(Enable) != 0;
            isReceiving = Get(Enable) == WithDma;
            received = 0;
            CharWritten();
        }

        // Drivers have the PPI or an interrupt stop the transmitter at the end, so it stops at once.
        private void SendBuffer()
        {
            for(uint at = 0; at < Get(TxMost); at++) TransmitCharacter(bus.ReadByte(Get(TxPointer) + at));
            values[TxAmount] = Get(TxMost);
            values[TxEnded] = values[TxStopped] = 1;
        }

        private uint Get(long offset) => values.GetValueOrDefault(offset);

        private bool isListening, isReceiving;
        private uint received;

        private readonly IBusController bus;
        private readonly Dictionary<long, uint> values = new();

        private const long StartRx = 0x000, StopRx = 0x004, StartTx = 0x008, Enable = 0x500;
        private const long RxReady = 0x108, RxEnded = 0x110, TxReady = 0x11C, TxEnded = 0x120, TxStopped = 0x158;
        private const long RxData = 0x518, RxPointer = 0x534, RxMost = 0x538, RxAmount = 0x53C;
        private const long TxData = 0x51C, TxPointer = 0x544, TxMost = 0x548, TxAmount = 0x54C;
        private const uint WithoutDma = 4, WithDma = 8;
    }
}
