// What hil asks of the emulated chip: one socket for commands, and one for the UART's bytes.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System;
    using System.Collections.Concurrent;
    using System.Collections.Generic;
    using System.IO;
    using System.Linq;
    using System.Net.Sockets;
    using System.Threading;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.CPU;
    using Antmicro.Renode.Peripherals.UART;

    public static class BridgeExtensions
    {
        public static void ServeTwin(this IMachine machine, string folder)
        {
            new Bridge(machine).Serve(folder);
        }
    }

    public class Bridge
    {
        public Bridge(IMachine machine)
        {
            this.machine = machine;
            bus = machine.SystemBus;
            cpu = bus.GetCPUs().OfType<TranslationCPU>().First();
            uart = machine.GetPeripheralsOfType<IUART>().FirstOrDefault();
            flash = machine.GetPeripheralsOfType<FlashController>().FirstOrDefault();
            marker = machine.GetPeripheralsOfType<MarkerGpio>().FirstOrDefault();
            blocks = new BlockCounter(cpu);
            core = new CoreControl(machine, cpu);
            if(marker != null) marker.Core = core;
        }

        public void Serve(string folder)
        {
            Listen(Path.Combine(folder, "uart"), CarryBytes);
            Listen(Path.Combine(folder, "bridge"), AnswerCommands);
        }

        private static void Listen(string path, Action<Stream> serve)
        {
            var listener = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
            listener.Bind(new UnixDomainSocketEndPoint(path));
            listener.Listen(4);
            InBackground(() =>
            {
                while(true)
                {
                    var stream = new NetworkStream(listener.Accept(), true);
                    InBackground(() => { using(stream) serve(stream); });
                }
            });
        }

        private static void InBackground(Action work)
        {
            new Thread(() => { try { work(); } catch(IOException) { } }) { IsBackground = true }.Start();
        }

        private void CarryBytes(Stream stream)
        {
            // Through a queue, because a core that waits for the socket cannot be paused.
            var sent = new BlockingCollection<byte>();
            if(uart != null) uart.CharReceived += sent.Add;
            InBackground(() =>
            {
                while(true)
                {
                    var batch = new List<byte> { sent.Take() };
                    while(batch.Count < 4096 && sent.TryTake(out var next)) batch.Add(next);
                    stream.Write(batch.ToArray(), 0, batch.Count);
                }
            });
            var buffer = new byte[4096];
            for(int count; (count = stream.Read(buffer, 0, buffer.Length)) > 0;)
            {
                if(uart == null) continue;
                // The UART models are not safe to call while the core runs.
                core.Hold(() =>
                {
                    foreach(var value in buffer.Take(count)) uart.WriteChar(value);
                    core.NoteInput();
                });
            }
        }

        private void AnswerCommands(Stream stream)
        {
            var reader = new StreamReader(stream);
            var writer = new StreamWriter(stream) { AutoFlush = true };
            for(string line; (line = reader.ReadLine()) != null;)
            {
                string answer;
                try
                {
                    lock(this) answer = Execute(line.Split(' '));
                }
                catch(Exception error)
                {
                    answer = "!" + error.Message.Replace('\n', ' ');
                }
                if(answer != null) writer.Write(answer + "\n");
            }
        }

        // Null leaves the command unanswered.
        private string Execute(string[] words)
        {
            Func<int, uint> number = index => uint.Parse(words[index]);
            switch(words[0])
            {
            case "read": return Convert.ToHexString(Read(number(1), number(2), number(3)));
            case "state": return State();
            case "resets": return resets.ToString();
            case "model": return cpu.Model;
            case "marker": return $"{Time.TimeInterval.TicksPerSecond} {marker?.TakeChanges() ?? core.Now.ToString()}";
            case "mips": return cpu.PerformanceInMips.ToString();
            case "attach": return probeHangs-- > 0 ? null : "";
            }
            string answer = null;
            core.Hold(() => answer = ExecuteWhileHeld(words, number));
            return answer;
        }

        private string ExecuteWhileHeld(string[] words, Func<int, uint> number)
        {
            switch(words[0])
            {
            case "get": return cpu.GetRegister((int)number(1)).RawValue.ToString();
            case "flash": return flash?.Contents ?? "";
            case "counted": return blocks.Stop();

            case "write": Write(number(1), number(2), Convert.FromHexString(words[3])); break;
            case "program": if(flash != null) flash.Contents = words[1]; break;
            case "set": SetRegister((int)number(1), number(2)); break;
            case "halt": if(core.State == CoreState.Running) core.Stop(CoreState.Halted); break;
            case "resume": if(isPowered) Resume(); break;
            case "power": isPowered = number(1) == 1; if(!isPowered) Reset(halted: true); break;
            case "reset": Reset(halted: number(1) == 1); break;
            case "jump": cpu.PC = number(1); if(isPowered) core.Run(); break;
            case "trap": trap = StopAt(number(1), () => { }); break;
            case "count": blocks.Start(number(1), number(2)); break;
            case "pause": core.IsPaused = true; break;
            case "start": core.IsPaused = false; break;

            case "hang": probeHangs = (int)number(1); break;
            case "hole": flash.LeaveHole(number(1), (int)number(2), (int)number(3)); break;
            case "wallclock": machine.GetPeripheralsOfType<Dwt>().First().WallClockHz = number(1); break;
            default: throw new ArgumentException("unknown command " + words[0]);
            }
            return "";
        }

        private byte[] Read(uint address, uint width, uint count)
        {
            if(bus.FindMemory(address) != null) return bus.ReadBytes(address, (int)(width * count));
            return Enumerable.Range(0, (int)count).SelectMany(index =>
            {
                var at = address + (uint)index * width;
                uint value = width == 4 ? bus.ReadDoubleWord(at, cpu) : width == 2 ? bus.ReadWord(at, cpu) : (uint)bus.ReadByte(at, cpu);
                return BitConverter.GetBytes(value).Take((int)width);
            }).ToArray();
        }

        private void Write(uint address, uint width, byte[] bytes)
        {
            if(bus.FindMemory(address) != null)
            {
                bus.WriteBytes(bytes, address);
                return;
            }
            for(var offset = 0; offset < bytes.Length; offset += (int)width)
            {
                var at = address + (uint)offset;
                if(width == 4) bus.WriteDoubleWord(at, BitConverter.ToUInt32(bytes, offset), cpu);
                else if(width == 2) bus.WriteWord(at, BitConverter.ToUInt16(bytes, offset), cpu);
                else bus.WriteByte(at, bytes[offset], cpu);
            }
        }

        private void SetRegister(int index, uint value)
        {
            if(index == ProgramCounter) cpu.PC = value | 1;
            else cpu.SetRegister(index, value);
        }

        private void Resume()
        {
            // A flash algorithm returns to a BKPT.
            Remove(ref breakpoint);
            var back = ((CortexM)cpu).LR.RawValue & ~1UL;
            if(trap == null && bus.FindMemory(back) != null && bus.ReadWord(back) >> 8 == BkptOpcode)
            {
                breakpoint = StopAt(back, () => flash?.Settle());
            }
            core.Run();
        }

        // Renode would not halt at a BKPT.
        private ulong StopAt(ulong address, Action before)
        {
            cpu.AddHook(address, (_, _) => { before(); core.Stop(CoreState.Breakpoint); });
            return address;
        }

        private void Remove(ref ulong? hook)
        {
            if(hook != null) cpu.RemoveHooksAt(hook.Value);
            hook = null;
        }

        private string State()
        {
            if(breakpoint != null) core.WaitWhileRunning(BreakpointWaitMilliseconds);
            return core.State.ToString().ToLower();
        }

        // Only a Cortex-M with a program in its flash starts by itself.
        private void Reset(bool halted)
        {
            Remove(ref breakpoint);
            Remove(ref trap);
            resets++;
            var boots = false;
            using(machine.ObtainPausedState(true))
            {
                machine.Reset();
                if(cpu is CortexM cortex)
                {
                    var vectors = flash?.Origin ?? 0;
                    var entry = bus.ReadDoubleWord(vectors + 4);
                    cortex.VectorTableOffset = vectors;
                    cortex.SP = bus.ReadDoubleWord(vectors);
                    cortex.PC = entry;
                    boots = flash != null && bus.FindMemory(entry) != null;
                }
            }
            if(boots && isPowered && !halted) core.Run();
            else core.Stop(CoreState.Halted);
        }

        // The BKPT of a flash algorithm, and that of an image's mailbox, which stays until a reset.
        private ulong? breakpoint, trap;
        private int resets;
        private bool isPowered = true;
        private int probeHangs;

        private readonly IMachine machine;
        private readonly IBusController bus;
        private readonly TranslationCPU cpu;
        private readonly BlockCounter blocks;
        private readonly MarkerGpio marker;
        private readonly IUART uart;
        private readonly FlashController flash;
        private readonly CoreControl core;

        private const int ProgramCounter = 15;
        private const int BkptOpcode = 0xBE;
        private const int BreakpointWaitMilliseconds = 20;
    }
}
