// Counters that advance with executed instructions, and so are exact at any clock.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System.Diagnostics;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.CPU;

    public abstract class InstructionCounter : IDoubleWordPeripheral, IKnownSize
    {
        protected InstructionCounter(TranslationCPU cpu)
        {
            this.cpu = cpu;
        }

        public long Size => 0x1000;

        public abstract void Reset();

        public abstract uint ReadDoubleWord(long offset);

        public abstract void WriteDoubleWord(long offset, uint value);

        protected ulong Instructions()
        {
            if(cpu.OnPossessedThread) cpu.SyncTime();
            return cpu.ExecutedInstructions;
        }

        private readonly TranslationCPU cpu;
    }

    // As on silicon, it counts only while DEMCR.TRCENA is set, and a Cortex-M7's starts locked.
    public class Dwt : InstructionCounter
    {
        public Dwt(TranslationCPU cpu, Registers debug) : base(cpu)
        {
            this.debug = debug;
            hasLock = locked = cpu.Model == "cortex-m7";
        }

        // When set, it counts the host's time at this rate, as a stand-in for silicon.
        public uint WallClockHz { get; set; }

        public override void Reset()
        {
            control = 0;
            locked = hasLock;
        }

        public override uint ReadDoubleWord(long offset)
        {
            return offset == Control ? control : offset == CycleCount && IsCounting ? Now() - zero : 0;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            if(offset == LockAccess) locked = hasLock && value != Key;
            if(offset == Control && !locked) control = value;
            if(offset == CycleCount && !locked) zero = Now() - value;
        }

        private uint Now()
        {
            return (uint)(WallClockHz == 0 ? Instructions() : (ulong)(wall.Elapsed.TotalSeconds * WallClockHz));
        }

        private bool IsCounting => (control & 1) != 0 && (debug.ReadDoubleWord(Demcr) & TraceEnable) != 0;

        private uint control, zero;
        private bool locked;

        private readonly bool hasLock;
        private readonly Registers debug;
        private readonly Stopwatch wall = Stopwatch.StartNew();

        private const long Control = 0x000, CycleCount = 0x004, LockAccess = 0xFB0, Demcr = 0xC;
        private const uint Key = 0xC5ACCE55, TraceEnable = 1u << 24;
    }

    // Unit 0 of an Espressif chip's SYSTIMER.
    public class Systimer : InstructionCounter
    {
        public Systimer(TranslationCPU cpu, uint countsPerInstruction) : base(cpu)
        {
            this.countsPerInstruction = countsPerInstruction;
        }

        public override void Reset()
        {
            latched = 0;
        }

        public override uint ReadDoubleWord(long offset)
        {
            return offset == Operation ? Valid : offset == High ? (uint)(latched >> 32) : offset == Low ? (uint)latched : 0;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Operation && (value & Update) != 0) latched = Instructions() * countsPerInstruction;
        }

        private ulong latched;
        private readonly uint countsPerInstruction;

        private const long Operation = 0x04, High = 0x40, Low = 0x44;
        private const uint Valid = 1u << 29, Update = 1u << 30;
    }
}
