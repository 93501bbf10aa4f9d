//! What a vCPU knows of the monitor PD that runs its partition's firmware.

use septum_kernel_core::Link;
use septum_protocols::firmware::{Context, flag};
use septum_protocols::riscv::image::Pmp;
use septum_protocols::riscv::units::Units;
use zerocopy::FromZeros;

/// Why the vCPU must not run before its monitor has, as bits.
pub mod event {
    pub const STARTED: u8 = 1 << 0;
    pub const KICKED: u8 = 1 << 1;
    /// It is to sleep first, unless there is another event.
    pub const WAITS: u8 = 1 << 2;
    /// It has exited, and the monitor has not answered.
    pub const EXITED: u8 = 1 << 3;
}

/// Zeros are the state of a vCPU with no monitor.
#[derive(FromZeros)]
pub struct Monitor {
    pub thread: Link,
    /// Only the monitor maps its page, and it runs on the vCPU's hart: never while the kernel does.
    pub context: Option<&'static mut Context>,
    /// Whether the monitor waits in its system call.
    pub is_listening: bool,
    pub events: u8,
    /// Whether the vCPU runs the firmware, and not the guest.
    pub runs_firmware: bool,
    /// Whether even the hot SBI calls are for the monitor.
    pub takes_hot_calls: bool,
    /// The last [`Context::flags`].
    pub flags: u64,
    /// [`Context::views`], clamped.
    pub views: [Pmp; 2],
    /// The same for its confidential VMs.
    pub vm_view: Pmp,
    /// Where the units of such a VM belong, while they are in the hart.
    pub vm: Option<&'static Units>,
}

impl Monitor {
    pub fn is_present(&self) -> bool {
        self.thread != Link::NONE
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// The view of what the vCPU runs.
    pub fn view(&self) -> &Pmp {
        match self.vm {
            Some(_) => &self.vm_view,
            None => &self.views[usize::from(self.runs_firmware)],
        }
    }

    /// Whether what the vCPU runs may reach its PLIC context.
    pub fn allows_claims(&self) -> bool {
        !self.is_present() || self.has(flag::CLAIMS)
    }
}
