//! The hypervisor's side of the CoVE calls.

use septum_guest::{read_csr, sbi};
use septum_protocols::riscv::cove::*;
use septum_protocols::riscv::units::csr::HGATP;

use crate::memory::{Frames, PAGE, at};
use crate::plain::Plain;

/// Makes a call that writes only memory from [`Frames`].
pub fn call<const N: usize>(extension: u64, function: u64, arguments: [usize; N]) -> sbi::Result {
    // SAFETY: no Rust object is in that memory.
    unsafe { sbi::call(extension as usize, function as usize, arguments) }
}

/// The memory through which this hart passes a VM's registers.
#[derive(Clone, Copy)]
pub struct Registers(pub usize);

impl Registers {
    /// Sets it up.
    pub fn new(frames: &mut Frames) -> Self {
        let address = frames.take(4);
        call(nacl::EXTENSION, nacl::SET_SHMEM, [address])
            .expect("there are no confidential VMs here");
        Self(address)
    }

    /// A general register.
    pub fn x(self, number: usize) -> usize {
        at(self.0).read64(nacl::gpr(number) as usize) as usize
    }

    /// Sets one.
    pub fn set_x(self, number: usize, value: usize) {
        at(self.0).write64(nacl::gpr(number) as usize, value as u64);
    }

    /// Has a copy of a VM made, in pages that have been converted.
    pub fn promote(self, vm: &Plain) -> Result<Confidential, isize> {
        (1..32).for_each(|number| self.set_x(number, vm.x[number]));
        at(self.0).write64(nacl::csr(HGATP) as usize, vm.tables.hgatp() as u64);
        call(COVH, PROMOTE_TO_TVM, [0, 0, vm.pc]).map(Confidential)
    }
}

/// A confidential VM, by its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confidential(pub usize);

impl Confidential {
    /// Runs it until its next exit, and gives the cause.
    pub fn run(self) -> usize {
        call(COVH, RUN_TVM_VCPU, [self.0]).expect("it cannot run");
        read_csr!("scause")
    }

    /// Asks for the injection of a source.
    pub fn inject(self, source: u32) -> sbi::Result {
        call(COVI, INJECT_TVM_CPU, [self.0, 0, source as usize])
    }

    /// Maps a frame at a page that it has shared.
    pub fn lend(self, address: usize, frame: usize) -> sbi::Result {
        call(
            COVH,
            ADD_TVM_SHARED_PAGES,
            [self.0, frame, 0, 1, address & !(PAGE - 1)],
        )
    }

    /// Ends it. Its pages stay converted.
    pub fn destroy(self) -> sbi::Result {
        call(COVH, DESTROY_TVM, [self.0])
    }
}
