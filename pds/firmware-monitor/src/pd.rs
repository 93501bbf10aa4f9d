//! The monitor as a PD.

use core::arch::asm;

use septum_protocols::firmware::{self, Context, policy};
use septum_protocols::sel4::IPC_BUFFER;
use septum_runtime::memory;

use crate::policy::enclave::Enclaves;
use crate::policy::sandbox::Sandbox;
use crate::policy::{Open, Policy};
use crate::{Monitor, Partition};

/// Serves the vCPU that a table describes. Only one call can be made, since none returns.
pub fn serve(table: &firmware::Monitor) -> ! {
    let ram = memory::shared_slice(firmware::RAM, table.ram.size as usize / 8);
    let partition = Partition::new(table, memory::shared(firmware::SHARED), ram);
    match table.policy {
        policy::SANDBOX => serve_with::<Sandbox>(partition),
        policy::ENCLAVE => serve_with::<Enclaves>(partition),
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
