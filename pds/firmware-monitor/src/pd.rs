//! The monitor as a PD.

use core::arch::asm;

use septum_protocols::firmware::{self, Context, policy};
use septum_protocols::riscv::cove;
use septum_protocols::riscv::tables::MonitorExtras;
use septum_protocols::sel4::IPC_BUFFER;
use septum_protocols::wiring::CONFIG;
use septum_runtime::memory::{self, PdAddress, Region};

use crate::monitor::Monitor;
use crate::partition::{Partition, Shared};
use crate::policy::confidential::Confidential;
use crate::policy::enclave::Enclaves;
use crate::policy::sandbox::Sandbox;
use crate::policy::{Open, Policy};

static EXTRAS: memory::Table<MonitorExtras> =
    memory::Table::at(PdAddress(CONFIG + size_of::<firmware::Monitor>() as u64));

// SAFETY: its fields, and those of the policies' parts of it, are all `AtomicU64`s.
unsafe impl memory::Shared for Shared {}

/// Serves the vCPU that a table describes. Only one call can be made, since none returns.
pub fn serve(table: &firmware::Monitor) -> ! {
    let ram = Region::new(PdAddress(firmware::RAM), table.ram.size).and_then(Region::as_slice);
    let shared = memory::atomics(PdAddress(firmware::SHARED));
    let extras = EXTRAS.get();
    let mut partition = Partition::new(table, extras, shared, ram.expect("the RAM is no region"));
    if extras.devices[0].pages.size != 0 {
        partition.vm_devices = Some(memory::atomics(PdAddress(cove::DEVICES)));
    }
    match table.policy {
        policy::SANDBOX => serve_with::<Sandbox>(partition),
        policy::ENCLAVE => serve_with::<Enclaves>(partition),
        policy::CONFIDENTIAL => serve_with::<Confidential>(partition),
        _ => serve_with::<Open>(partition),
    }
}

#[inline(never)]
fn serve_with<P: Policy>(partition: Partition) -> ! {
    // SAFETY: the kernel maps that page for this PD alone, no message reaches so far into it, and
    // any bytes are a context.
    let context = unsafe { &mut *((IPC_BUFFER + firmware::CONTEXT) as *mut Context) };
    let mut monitor = Monitor::<P>::new(context, partition);
    loop {
        // SAFETY: the kernel changes only the context, which is lent to it, and only during the call.
        unsafe {
            asm!("ecall", in("a0") &raw mut *monitor.hart.context, in("a7") firmware::RUN,
                options(nostack));
        }
        monitor.handle_exit();
    }
}
