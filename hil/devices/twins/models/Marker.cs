// The pin that marks a window for a meter, and the GPIO blocks that drive it.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System.Collections.Generic;
    using System.Linq;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.CPU;

    // Registers that keep what is written, and a record of one pin. A pin that nothing drives is low.
    public abstract class MarkerGpio : Registers
    {
        protected MarkerGpio(IMachine machine, long size) : base(size)
        {
            this.machine = machine;
        }

        public CoreControl Core { private get; set; }

        // The twin's time in ticks of Renode, then each change since the last call as time:level.
        public string TakeChanges()
        {
            lock(changes)
            {
                var answer = string.Join(" ", changes.Prepend(Core.Now.ToString()));
                changes.Clear();
                return answer;
            }
        }

        public override void Reset()
        {
            base.Reset();
            Drive(false);
        }

        public sealed override void WriteDoubleWord(long offset, uint value)
        {
            Write(offset, value);
            Drive(IsHigh);
        }

        protected abstract bool IsHigh { get; }

        protected abstract void Write(long offset, uint value);

        protected void Keep(long offset, uint value) => base.WriteDoubleWord(offset, value);

        protected void SetBits(long offset, uint bits) => Keep(offset, base.ReadDoubleWord(offset) | bits);

        protected void ClearBits(long offset, uint bits) => Keep(offset, base.ReadDoubleWord(offset) & ~bits);

        protected uint Field(long offset, int shift, int width = 1) => base.ReadDoubleWord(offset) >> shift & ((1u << width) - 1);

        protected readonly IMachine machine;

        private void Drive(bool level)
        {
            if(level == wasHigh) return;
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu) && cpu.OnPossessedThread) cpu.SyncTime();
            lock(changes)
            {
                wasHigh = level;
                if(changes.Count == MostChanges) changes.Dequeue();
                changes.Enqueue($"{Core.Now}:{(level ? 1 : 0)}");
            }
        }

        private bool wasHigh;

        private readonly Queue<string> changes = new();

        // With no meter, nobody takes them.
        private const int MostChanges = 100000;
    }

    // All the ports of an STM32, from A on. `clockEnable` is the address of the RCC's register that
    // has a bit for each port. The marker's port takes no write while its bit is clear.
    public class Stm32Gpio : MarkerGpio
    {
        public Stm32Gpio(IMachine machine, long size, int port, int pin, ulong clockEnable, uint modeAtReset = 0xFFFFFFFF) : base(machine, size)
        {
            this.port = port;
            this.pin = pin;
            this.clockEnable = clockEnable;
            Preset(port * Stride + Mode, modeAtReset);
        }

        public override uint ReadDoubleWord(long offset)
        {
            return base.ReadDoubleWord(offset % Stride == Input ? offset - Input + Output : offset);
        }

        protected override bool IsHigh
        {
            get
            {
                var at = port * Stride;
                return Field(at + Mode, 2 * pin, 2) == ModeOutput && Field(at + OpenDrain, pin) == 0 && Field(at + Output, pin) == 1;
            }
        }

        protected override void Write(long offset, uint value)
        {
            if(offset / Stride == port && (machine.SystemBus.ReadDoubleWord(clockEnable) >> port & 1) == 0) return;
            var output = offset / Stride * Stride + Output;
            switch(offset % Stride)
            {
            case SetAndReset: ClearBits(output, value >> 16); SetBits(output, value & 0xFFFF); break;
            case ResetOnly: ClearBits(output, value & 0xFFFF); break;
            default: Keep(offset, value); break;
            }
        }

        private readonly int port, pin;
        private readonly ulong clockEnable;

        private const long Stride = 0x400, Mode = 0x00, OpenDrain = 0x04, Input = 0x10, Output = 0x14, SetAndReset = 0x18, ResetOnly = 0x28;
        private const uint ModeOutput = 1;
    }

    // P0 and P1 of an nRF52. DIR and bit 0 of a pin's PIN_CNF are one and the same.
    public class Nrf52Gpio : MarkerGpio
    {
        public Nrf52Gpio(IMachine machine, int port, int pin) : base(machine, 0x1000)
        {
            at = port * Stride;
            this.pin = pin;
        }

        protected override bool IsHigh => Field(Configuration, 0) == 1 && Field(at + Output, pin) == 1;

        protected override void Write(long offset, uint value)
        {
            var bit = value >> pin & 1;
            switch(offset - at)
            {
            case OutputSet: SetBits(at + Output, value); break;
            case OutputClear: ClearBits(at + Output, value); break;
            case Direction: Keep(offset, value); ClearBits(Configuration, 1); SetBits(Configuration, bit); break;
            case DirectionSet: SetBits(Configuration, bit); break;
            case DirectionClear: ClearBits(Configuration, bit); break;
            default: Keep(offset, value); break;
            }
        }

        private long Configuration => at + 0x700 + 4 * pin;

        private readonly long at;
        private readonly int pin;

        private const long Stride = 0x300, Output = 0x504, OutputSet = 0x508, OutputClear = 0x50C;
        private const long Direction = 0x514, DirectionSet = 0x518, DirectionClear = 0x51C;
    }

    // GPIO 0 to 31 of an Espressif chip. In the IO MUX the pad must
    // have its GPIO function, and the matrix must give it `plainSignal`, which is GPIO_OUT's bit.
    public class EspGpio : MarkerGpio
    {
        public EspGpio(IMachine machine, int pin, uint plainSignal, Registers ioMux) : base(machine, 0x1000)
        {
            this.pin = pin;
            this.plainSignal = plainSignal;
            this.ioMux = ioMux;
            Preset(Signals + 4 * pin, plainSignal);
        }

        protected override bool IsHigh =>
            (ioMux.ReadDoubleWord(4 + 4 * pin) >> 12 & 7) == FunctionGpio && Field(Signals + 4 * pin, 0, 9) == plainSignal
            && Field(Enable, pin) == 1 && Field(Output, pin) == 1;

        protected override void Write(long offset, uint value)
        {
            if(offset == Output + 4 || offset == Enable + 4) SetBits(offset - 4, value);
            else if(offset == Output + 8 || offset == Enable + 8) ClearBits(offset - 8, value);
            else Keep(offset, value);
        }

        private readonly int pin;
        private readonly uint plainSignal;
        private readonly Registers ioMux;

        private const long Output = 0x04, Enable = 0x20, Signals = 0x554;
        private const uint FunctionGpio = 1;
    }
}
