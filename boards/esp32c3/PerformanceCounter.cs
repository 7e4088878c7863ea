namespace Antmicro.Renode.Peripherals.Twin
{
    using Antmicro.Renode.Peripherals.CPU;

    // The ESP32-C3's CSRs 0x7E0 to 0x7E2. It counts only once its event and its mode are set.
    // Renode's count is exact in a CSR's hook only right after another CSR instruction.
    public class PerformanceCounter : InstructionCounter
    {
        public PerformanceCounter(RiscV32 cpu, uint countsPerInstruction) : base(cpu)
        {
            cpu.RegisterCSR(0x7E0, () => events, value => events = value);
            cpu.RegisterCSR(0x7E1, () => mode, value => mode = value);
            cpu.RegisterCSR(0x7E2, () => events == 1 && mode == 1 ? (uint)(Instructions() * countsPerInstruction) : 0, value => { });
        }

        public override void Reset()
        {
            events = mode = 0;
        }

        public override uint ReadDoubleWord(long offset) => 0;

        public override void WriteDoubleWord(long offset, uint value) { }

        private ulong events, mode;
    }
}
