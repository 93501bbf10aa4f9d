//! The regions that the system file maps into a PD.
//!
//! They must lie from [`FIRST`] up, and below the stack. Nothing that Rust owns is there, so a
//! wrong address is a fault and never corruption. Another PD, a guest or a device may write any of
//! it at any time, so a PD never holds a reference to plain data there:
//!
//! | To reach | Use | Which gives |
//! |---|---|---|
//! | a table that was written before boot | [`Table`] | a private copy, made once |
//! | words that PDs share | [`atomics`] | a reference to atomics |
//! | a device | [`Register`], [`ByteRegister`] | volatile accesses |
//! | anything else | [`Region`] | copies, at offsets that it checks |

#[cfg(feature = "deprecated")]
mod deprecated;
mod region;
mod register;
mod table;
#[cfg(feature = "virtio")]
mod virtio;

#[cfg(feature = "deprecated")]
pub use deprecated::*;
pub use region::{FIRST, Region, Shared, atomics};
pub use register::{ByteRegister, Register};
pub use septum_protocols::address::PdAddress;
pub use table::Table;

/// Has the kernel empty the instruction caches, so that new code is fetched. `address` is any in
/// RAM: where those caches are virtually indexed, as on the Cortex-A53, both kernels drop it all.
#[cfg(target_arch = "aarch64")]
pub fn drop_instructions(address: u64) {
    // `ARMVSpaceUnify_Instruction` comes just before this label in every configuration.
    let label = u64::from(crate::kernel::labels().smc_call) - 1;
    let request = crate::Message::new(label, &[address, address + 4]);
    crate::syscall::call(septum_protocols::sel4::slot::VSPACE, request);
}
