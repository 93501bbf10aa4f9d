//! How the tool connects Septum's PDs: their priorities, channels and addresses.
//!
//! ```text
//! health ─┬─ console
//!         ├─ iommu                             with a device that does DMA: see `crate::iommu`
//!         ├─ septum-filler                     with a critical partition, on the embedded kernel
//!         ├─ septum-relayN                     for a plain PD's doorbell: see `crate::doorbell`
//!         ├─ septum-steward_NAME               for a partition that is managed or can be updated
//!         ├─ septum-served_NAME                the back end of a shared device
//!         ├─ septum-driver_NAME                the driver of a card or a medium behind one
//!         └─ NAME_broker ─┬─ NAME_vmm          a PD is the parent of those to its right
//!                         ├─ septum-gate_NAME  with a shared device
//!                         └─ VM NAME
//! NAME_attest                                  with `measure="true"`
//! ```
//!
//! Every PD here has `fpu="false"`, and finds its table from [`crate::config`] in a prefilled
//! region, mapped read-only at [`CONFIG`]. Channels notify both ways. Shared regions are cached,
//! and rounded up to whole pages.

/// The most partitions in a system.
pub const MAX_PARTITIONS: usize = 16;
/// A table by partition has this many in one field, and the rest in another.
pub const FIRST_PARTITIONS: usize = 8;
/// The most vCPUs in a partition.
pub const MAX_VCPUS: usize = 8;

/// Where each PD finds its configuration. Every shared region is mapped above this.
pub const CONFIG: u64 = 0x1000_0000;
/// The distance between the regions of successive partitions in health and the console.
pub const STRIDE: u64 = 0x10_0000;
/// The highest priority that a user's PD may have beside partitions.
pub const MAX_USER_PRIORITY: u8 = 250;
/// Budget and period, in microseconds, of a PD that may use all of its core.
pub const TIME_SLICE: u64 = 1_000_000;
/// The priority of guests. A guest that shares its core with a PD of this priority gets
/// Microkit's default time slice.
pub const GUEST_PRIORITY: u8 = 0;

/// The health PD. It has `smc="true"`, and exists whenever there is a partition.
pub mod health {
    /// Its priority.
    pub const PRIORITY: u8 = 254;
    /// Its stack size.
    pub const STACK_SIZE: u64 = 0x4000;
    /// Its channel to the broker of partition `n` is `BROKERS + n`. That broker is its child `n`.
    pub const BROKERS: usize = 0;
    /// Its channel to relay `n` is `RELAYS + n`. That relay is its child of the same number. The
    /// stewards are numbered as further relays. Brokers after the eighth take the first numbers.
    pub const RELAYS: usize = 8;
    /// The most relays.
    pub const MAX_RELAYS: usize = CONSOLE - RELAYS;
    /// Its channel to the console, which may call it, and the console's number as its child.
    pub const CONSOLE: usize = 32;
    /// Its channel to the `iommu` PD, and that PD's number as its child.
    pub const IOMMU: usize = 34;
    /// The filler's number as its child.
    pub const FILLER: usize = 35;
    /// Its channel to back end `n` is `BACK_ENDS + n`. That back end is its child of the same number.
    pub const BACK_ENDS: usize = 40;
    /// That back end's pulse, read-only, is at `PULSES + n * STRIDE`.
    pub const PULSES: u64 = 0x3c00_0000;
    /// The channel of its alarm: the embedded kernel's own, or else [`TIMER_LINE`].
    pub const TIMER: usize = 33;
    /// The EL1 physical timer's interrupt: level-triggered.
    pub const TIMER_LINE: u32 = 30;
    /// The registers of the TTC that it has instead, if its table says so.
    pub const TTC: u64 = 0x1800_0000;
    /// The [`crate::journal::Journal`], writable.
    pub const LOG: u64 = 0x2000_0000;
    /// Partition `n`'s [`crate::status::Status`], writable, is at `STATUS + n * STRIDE`.
    pub const STATUS: u64 = 0x3000_0000;
    /// Its [`crate::vmm::ToVmm`], read-only, is at `TO_VMM + n * STRIDE`.
    pub const TO_VMM: u64 = STATUS + crate::PAGE;
    /// Relay `n`'s [`crate::status::Alarm`], writable, is at `ALARMS + n * STRIDE`.
    pub const ALARMS: u64 = 0x3800_0000;
    /// Where the console and the stewards have all guests' [`crate::config::Symbol`]s, if there are any.
    pub const SYMBOLS: u64 = 0x4000_0000;
}

/// The console PD. It exists if no partition owns the console's UART.
pub mod console {
    /// Its priority.
    pub const PRIORITY: u8 = 251;
    /// Its stack size.
    pub const STACK_SIZE: u64 = 0x4000;
    /// Its channel to the VMM of partition `n` is `VMMS + n`.
    pub const VMMS: usize = 0;
    /// Its channel to health, with `pp="true"`.
    pub const HEALTH: usize = 32;
    /// The channel of the UART's interrupt.
    pub const UART_IRQ: usize = 33;
    /// The [`crate::journal::Journal`], read-only.
    pub const LOG: u64 = 0x2000_0000;
    /// Partition `n`'s [`crate::console::Terminal`], writable, is at `TERMINALS + n * STRIDE`.
    pub const TERMINALS: u64 = 0x3000_0000;
    /// The UART's registers.
    pub const UART: u64 = 0x3f00_0000;
    /// Health's table, read-only.
    pub const SUBJECTS: u64 = 0x2100_0000;
}

/// A partition's broker, on its first core.
///
/// Its VM has the vCPUs 0, 1, … in the order of the partition's cores. On a GICv2 board the VM
/// maps the virtual CPU interface at the CPU interface's address: one page with extensions, so
/// that `GICV_DIR` traps, and two without.
pub mod broker {
    /// Its priority.
    pub const PRIORITY: u8 = 253;
    /// Its stack size.
    pub const STACK_SIZE: u64 = 0x2_0000;
    /// Its channel to the VMM.
    pub const VMM: usize = 0;
    /// Its channel to health.
    pub const HEALTH: usize = 1;
    /// The first of the channels for device interrupts and doorbells.
    pub const FIRST_FREE: usize = 2;
    /// On seL4, vCPU `n` after the first shares its core with vCPU `DECOYS + n`, which runs no
    /// code. Starting that makes seL4 save the real one, whose registers can then be written.
    pub const DECOYS: usize = super::MAX_VCPUS;
    /// The VMM's number as its child.
    pub const VMM_CHILD: usize = 32;
    /// The gate's.
    pub const GATE_CHILD: usize = 33;
    /// The gate has a pair of pages like the VMM's, at the VMM's addresses. The broker has them here.
    pub const TO_GATE: u64 = 0x1010_4000;
    /// The second of those.
    pub const FROM_GATE: u64 = 0x1010_5000;
    /// The [`crate::vmm::ToVmm`], writable.
    pub const TO_VMM: u64 = 0x1010_0000;
    /// The [`crate::vmm::FromVmm`], read-only.
    pub const FROM_VMM: u64 = 0x1010_1000;
    /// The [`crate::status::Status`], writable.
    pub const STATUS: u64 = 0x1010_2000;
    /// Without extensions: the virtual CPU interface, read-only and uncached.
    pub const GICV: u64 = 0x1020_0000;
    /// Without extensions: the page through which each vCPU starts, read-only. Its code empties the
    /// TLB and the instruction cache, and enters the guest at the address in x1.
    pub const LAUNCH_PAGE: u64 = 0x1040_0000;
    /// From this offset in that page, the code first resets the CPU interface. A GICv2's is at the
    /// address in x2.
    pub const LAUNCH_AFRESH: u64 = 36;
    /// With a GICv3, the code at this offset reads the active priorities of both groups into x0,
    /// `ICC_CTLR_EL1` into x1 and the two binary points into x2 and x3. It then jumps to x4.
    pub const LAUNCH_LOOK: u64 = 128;
    /// The prefilled region with the guest's pristine images, read-only.
    pub const IMAGES: u64 = 0x8_0000_0000;
    /// [Slot](crate::operation) `n` is `n` times this far above those.
    pub const SLOT_STRIDE: u64 = 0x2_0000_0000;
    /// With `dump="true"`: the [`crate::operation::Notes`], writable.
    pub const NOTES: u64 = 0x1010_6000;
    /// And the copy of the guest's RAM.
    pub const DUMP: u64 = 0x20_0000_0000;
    /// The guest's RAM, writable. The broker zeroes it, so the kernel need not.
    pub const GUEST_RAM: u64 = 0x10_0000_0000;
}

/// A partition's attestation PD, on its broker's core.
pub mod attest {
    /// Its priority: signing holds up nothing but the partition's own first vCPU.
    pub const PRIORITY: u8 = super::GUEST_PRIORITY + 1;
    /// Its stack size.
    pub const STACK_SIZE: u64 = 0x8000;
    /// Its channel to the broker.
    pub const BROKER: usize = 0;
    /// The [`crate::attestation::ToAttest`], here and in the broker, which writes it.
    pub const TO_ATTEST: u64 = 0x1030_0000;
    /// The [`crate::attestation::FromAttest`], here and in the broker, which reads it.
    pub const FROM_ATTEST: u64 = 0x1030_1000;
    /// The board's secret, if it has one: read-only and uncached.
    pub const SECRET: u64 = 0x1030_2000;
}

/// A partition's VMM, on its broker's core.
pub mod vmm {
    /// Its priority.
    pub const PRIORITY: u8 = 252;
    /// Its stack size.
    pub const STACK_SIZE: u64 = 0x4000;
    /// Its budget, in microseconds.
    pub const BUDGET: u64 = 5_000;
    /// Its period, in microseconds.
    pub const PERIOD: u64 = 10_000;
    /// Its channel to the broker.
    pub const BROKER: usize = 0;
    /// Its channel to the console, if its configuration says that it has one.
    pub const CONSOLE: usize = 1;
    /// Its channel to the `iommu` PD, which it may call if a function of its guest sends messages.
    pub const IOMMU: usize = 2;
    /// The [`crate::vmm::ToVmm`], read-only.
    pub const TO_VMM: u64 = 0x1010_0000;
    /// The [`crate::vmm::FromVmm`], writable.
    pub const FROM_VMM: u64 = 0x1010_1000;
    /// The [`crate::console::Terminal`], writable, if it has a console.
    pub const TERMINAL: u64 = 0x1020_0000;
}
