// Flash controllers, as far as pyOCD's flash algorithms use them.
namespace Antmicro.Renode.Peripherals.Twin
{
    using System;
    using System.Linq;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.Memory;

    // The core writes to Renode's memory as if it were RAM. Settle then makes it behave as flash,
    // in which only an erase sets bits, so that a missing erase shows.
    public abstract class FlashController : IDoubleWordPeripheral, IKnownSize
    {
        protected FlashController(MappedMemory flash, uint origin)
        {
            this.flash = flash;
            Origin = origin;
            cells = new byte[flash.Size];
            Erase(0, flash.Size);
            Reset();
        }

        public uint Origin { get; }

        public virtual long Size => 0x400;

        // All of the flash, in Base64.
        public string Contents
        {
            get => Convert.ToBase64String(flash.ReadBytes(0, cells.Length));
            set
            {
                Convert.FromBase64String(value).CopyTo(cells, 0);
                flash.WriteBytes(0, cells);
            }
        }

        public abstract void Reset();

        public abstract uint ReadDoubleWord(long offset);

        public abstract void WriteDoubleWord(long offset, uint value);

        // These bytes stay erased the next so many times that they are programmed.
        public void LeaveHole(uint offset, int length, int times)
        {
            hole = (offset, length, times);
        }

        public void Settle()
        {
            for(var start = 0; start < cells.Length; start += Block)
            {
                var written = flash.ReadBytes(start, Block);
                if(written.AsSpan().SequenceEqual(cells.AsSpan(start, Block))) continue;
                var isHit = false;
                for(var at = start; at < start + Block; at++)
                {
                    var isLost = hole.Times > 0 && at >= hole.Offset && at < hole.Offset + hole.Length;
                    isHit |= isLost && written[at - start] != cells[at];
                    if(!isLost) cells[at] &= written[at - start];
                }
                if(isHit) hole.Times--;
                flash.WriteBytes(start, cells[start..(start + Block)]);
            }
        }

        protected long FlashSize => flash.Size;

        protected void Erase(long offset, long length)
        {
            length = Math.Min(length, cells.Length - offset);
            if(length <= 0) return;
            Array.Fill(cells, byte.MaxValue, (int)offset, (int)length);
            flash.WriteBytes(offset, cells[(int)offset..(int)(offset + length)]);
        }

        protected const uint Stm32Key1 = 0x45670123, Stm32Key2 = 0xCDEF89AB;

        private (uint Offset, int Length, int Times) hole;
        private readonly MappedMemory flash;
        private readonly byte[] cells;

        private const int Block = 0x4000;
    }

    // nRF52840 Product Specification, "NVMC".
    public class Nrf52Flash : FlashController
    {
        public Nrf52Flash(MappedMemory flash, uint origin) : base(flash, origin) { }

        public override long Size => 0x1000;

        public override void Reset()
        {
            config = cache = 0;
        }

        public override uint ReadDoubleWord(long offset)
        {
            return offset == Ready || offset == ReadyNext ? 1 : offset == Config ? config : offset == Cache ? cache : 0;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Config) config = value;
            if(offset == Cache) cache = value;
            if(offset == ErasePage && config == EraseEnabled) Erase(value / Page * Page, Page);
            if(offset == EraseAll && config == EraseEnabled) Erase(0, FlashSize);
        }

        private uint config, cache;

        private const long Ready = 0x400, ReadyNext = 0x408, Config = 0x504, ErasePage = 0x508, EraseAll = 0x50C, Cache = 0x540;
        private const uint EraseEnabled = 2, Page = 0x1000;
    }

    // RM0090, 3.9. ST's HAL writes the wait states as a byte.
    [AllowedTranslations(AllowedTranslation.ByteToDoubleWord)]
    public class Stm32F4Flash : FlashController
    {
        public Stm32F4Flash(MappedMemory flash, uint origin) : base(flash, origin) { }

        public override void Reset()
        {
            control = Locked;
            access = key = 0;
        }

        public override uint ReadDoubleWord(long offset)
        {
            return offset == Access ? access : offset == Control ? control : offset == Options ? DefaultOptions : 0;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Access) access = value;
            if(offset == Key)
            {
                if(key == Stm32Key1 && value == Stm32Key2) control &= ~Locked;
                key = value;
            }
            if(offset != Control || (control & Locked) != 0) return;
            control = value & ~Start;
            if((value & Start) == 0) return;
            if((value & SectorErase) != 0) EraseSector(bank: value >> 7 & 1, sector: value >> 3 & 15);
            if((value & FirstBankErase) != 0) Erase(0, Bank);
            if((value & SecondBankErase) != 0) Erase(Bank, Bank);
        }

        private void EraseSector(uint bank, uint sector)
        {
            Func<long, long> kilobytes = number => number < 4 ? 16 : number == 4 ? 64 : 128;
            var before = Enumerable.Range(0, (int)sector).Sum(number => kilobytes(number));
            Erase(bank * Bank + before * 1024, kilobytes(sector) * 1024);
        }

        private uint access, key, control;

        private const long Access = 0x00, Key = 0x04, Control = 0x10, Options = 0x14, Bank = 0x100000;
        private const uint SectorErase = 1u << 1, FirstBankErase = 1u << 2, SecondBankErase = 1u << 15;
        private const uint Start = 1u << 16, Locked = 1u << 31, DefaultOptions = 0x0FFFAAED;
    }

    // RM0433, 4.9. Each bank has a set of registers.
    public class Stm32H7Flash : FlashController
    {
        public Stm32H7Flash(MappedMemory flash, uint origin) : base(flash, origin) { }

        public override void Reset()
        {
            controls = new[] { Locked, Locked };
            access = key = 0;
        }

        public override uint ReadDoubleWord(long offset)
        {
            switch(offset % BankStride)
            {
            case Access: return access;
            case Control: return controls[offset / BankStride % 2];
            case CurrentOptions: case NextOptions: return Unprotected;
            default: return 0;
            }
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            var bank = offset / BankStride % 2;
            offset %= BankStride;
            if(offset == Access) access = value;
            if(offset == Key)
            {
                if(key == Stm32Key1 && value == Stm32Key2) controls[bank] &= ~Locked;
                key = value;
            }
            if(offset != Control || (controls[bank] & Locked) != 0) return;
            controls[bank] = value & ~Start;
            if((value & Start) == 0) return;
            if((value & BankErase) != 0) Erase(bank * Bank, Bank);
            else if((value & SectorErase) != 0) Erase(bank * Bank + (value >> 8 & 7) * Sector, Sector);
        }

        private uint access, key;
        private uint[] controls;

        private const long Access = 0x00, Key = 0x04, Control = 0x0C, CurrentOptions = 0x1C, NextOptions = 0x20;
        private const long BankStride = 0x100, Bank = 0x100000, Sector = 0x20000;
        private const uint Locked = 1u << 0, SectorErase = 1u << 2, BankErase = 1u << 3, Start = 1u << 7, Unprotected = 0xAA00;
    }
}
