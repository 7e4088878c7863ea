// Stops and starts the emulated core.
//
// Renode's own ways to do so (IsHalted, pausing the emulation) race with its threads when another
// thread uses them, and now and then leave a core that never runs again. A core that they halt
// also spins on a CPU of the host. So the emulation is started once and never paused. Instead, the
// thread that grants the core its time is parked between two grants, where nothing executes.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System;
    using System.Diagnostics;
    using System.Linq;
    using System.Threading;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.CPU;
    using Antmicro.Renode.Peripherals.UART;
    using Antmicro.Renode.Time;

    public enum CoreState { Running, Halted, Breakpoint }

    public class CoreControl
    {
        // It starts halted and paused.
        public CoreControl(IMachine machine, TranslationCPU cpu)
        {
            this.cpu = cpu;
            time = machine.LocalTimeSource;
            foreach(var uart in machine.GetPeripheralsOfType<IUART>().OfType<IDoubleWordPeripheral>())
            {
                machine.SystemBus.SetHookAfterPeripheralRead<uint>(uart, NotePoll);
                ((IUART)uart).CharReceived += _ => polls = 0;
            }
            machine.MachineReset += _ => hasBeenSpokenTo = false;
            time.SinksReportedHook += Park;
            // The first grant comes before the first chance to park, and must execute nothing.
            cpu.IsHalted = true;
            EmulationManager.Instance.CurrentEmulation.StartAll();
            Hold(() =>
            {
                // With no PC, a Cortex-M would look for one in its blank flash and halt again.
                cpu.PC = 1;
                Enable();
            });
        }

        public CoreState State => state;

        // While it is, no time passes at all.
        public bool IsPaused
        {
            set => Change(() => isPaused = value);
        }

        // The twin's time for a meter, in ticks of Renode. While the core is halted or polls its
        // UART, Renode's time hardly passes, so this follows the host's. No timer sees that.
        public ulong Now
        {
            get
            {
                lock(sync) return time.ElapsedVirtualTime.Ticks + (ulong)((polled + halted.Elapsed.TotalSeconds) * TimeInterval.TicksPerSecond);
            }
        }

        // Does the work while the core executes nothing.
        public void Hold(Action work)
        {
            Change(() => holders++);
            try
            {
                lock(sync)
                {
                    while(!isParked) Monitor.Wait(sync);
                }
                lock(holding) work();
            }
            finally
            {
                Change(() => holders--);
            }
        }

        // Call it within Hold.
        public void Run()
        {
            Enable();
            Change(() => state = CoreState.Running);
        }

        // Call it within Hold, or from a hook at an address.
        public void Stop(CoreState reason) => Change(() => state = reason);

        public void WaitWhileRunning(int milliseconds)
        {
            lock(sync)
            {
                if(state == CoreState.Running) Monitor.Wait(sync, milliseconds);
            }
        }

        public void NoteInput()
        {
            hasBeenSpokenTo = true;
            polls = 0;
        }

        private void Enable()
        {
            cpu.IsHalted = false;
            cpu.TimeHandle.Enabled = true;
        }

        private void Change(Action change)
        {
            lock(sync)
            {
                change();
                if(state != CoreState.Running && !isPaused) halted.Start();
                else halted.Stop();
                Monitor.PulseAll(sync);
            }
        }

        private void Park()
        {
            // Renode does so to a Cortex-M that resets itself with no program in its flash.
            if(cpu.IsHalted) Stop(CoreState.Halted);
            lock(sync)
            {
                while(holders > 0 || isPaused || state != CoreState.Running)
                {
                    if(!isParked) Monitor.PulseAll(sync);
                    isParked = true;
                    Monitor.Wait(sync);
                }
                isParked = false;
            }
        }

        private uint NotePoll(uint value, long offset)
        {
            lock(sync)
            {
                var now = wall.Elapsed.TotalSeconds;
                if(now - lastPoll < LongestPoll) polled += now - lastPoll;
                lastPoll = now;
                polls = lastRead == (offset, value) ? polls + 1 : 1;
                lastRead = (offset, value);
                if(polls % PollsBeforeRest == 0) Rest();
            }
            return value;
        }

        // A poll takes Renode as long as a thousand instructions. So firmware that waits for the
        // host's next command sleeps, and gives up the rest of its grant when the core is wanted.
        private void Rest()
        {
            if(holders == 0 && hasBeenSpokenTo) Monitor.Wait(sync, RestMilliseconds);
            if(holders == 0) return;
            cpu.SyncTime();
            cpu.SkipTime(time.NearestSyncPoint - time.ElapsedVirtualTime);
            cpu.RequestReturn();
        }

        private CoreState state = CoreState.Halted;
        private bool isPaused = true, isParked, hasBeenSpokenTo;
        private int holders;
        private long polls;
        private (long Offset, uint Value) lastRead;
        private double polled, lastPoll;

        private readonly TranslationCPU cpu;
        private readonly TimeSourceBase time;
        private readonly object sync = new(), holding = new();
        private readonly Stopwatch halted = new(), wall = Stopwatch.StartNew();

        private const int PollsBeforeRest = 200, RestMilliseconds = 5;
        private const double LongestPoll = 0.02;
    }
}
