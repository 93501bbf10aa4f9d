//! The devices that M-mode expects, and that no partition may really have.

use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use septum_protocols::PAGE;
use septum_protocols::id::VcpuId;

use crate::file;
use crate::hart::interrupt;
use crate::partition::{Partition, mask, merge};
use crate::sbi::{Call, SRST};

const MTIMECMP: u64 = 0x4000;
const MTIME: u64 = 0xbff8;

const ENABLES: (u64, u64) = (0x2000, 0x80);
const CONTEXTS: (u64, u64) = (0x20_0000, 0x1000);

/// A register of the virtual CLINT, where harts have their real numbers, of an IMSIC file, or
/// the test finisher.
#[derive(Clone, Copy)]
pub enum Register {
    Msip(VcpuId),
    Mtimecmp(VcpuId),
    /// Read-only, since all partitions share the real one.
    Mtime,
    Finisher,
    /// `seteipnum_le`. The files are in the order of the vCPUs.
    File(VcpuId),
}

impl Partition<'_> {
    /// The register that an aligned access is for. Other partitions' harts have none.
    pub(crate) fn register(&self, address: u64, width: u64) -> Option<Register> {
        if address == self.table.finisher {
            return Some(Register::Finisher);
        }
        let is_its_file = |vcpu: &VcpuId| address == self.extras.files + vcpu.index() as u64 * PAGE;
        if self.extras.files != 0
            && width == 4
            && let Some(vcpu) = self.vcpus().find(is_its_file)
        {
            return Some(Register::File(vcpu));
        }
        match (address.wrapping_sub(self.table.clint), width) {
            (offset @ ..MTIMECMP, 4) => self.vcpu_of(offset / 4).map(Register::Msip),
            (offset @ MTIMECMP..MTIME, 4 | 8) => {
                (self.vcpu_of((offset - MTIMECMP) / 8)).map(Register::Mtimecmp)
            }
            (offset, 4 | 8) if offset & !4 == MTIME => Some(Register::Mtime),
            _ => None,
        }
    }

    pub(crate) fn load(&self, register: Register, address: u64, width: u64, now: u64) -> u64 {
        let whole = match register {
            Register::Msip(vcpu) => return self.shared.msip[vcpu].load(SeqCst),
            Register::Mtimecmp(vcpu) => self.shared.mtimecmp[vcpu].load(SeqCst),
            Register::Mtime => now,
            Register::Finisher | Register::File(_) => 0,
        };
        whole >> (address % 8 * 8) & mask(width)
    }

    /// Stores to a register, and gives the call that this amounts to, if any.
    pub(crate) fn store(
        &self,
        register: Register,
        address: u64,
        width: u64,
        value: u64,
    ) -> Option<Call> {
        match register {
            Register::Msip(vcpu) => self.shared.msip[vcpu].store(value & 1, SeqCst),
            Register::Mtimecmp(vcpu) => {
                merge(&self.shared.mtimecmp[vcpu], address % 8, width, value)
            }
            Register::File(vcpu) => {
                _ = self.shared.files[vcpu].fetch_or(file::bit(value & mask(4)), SeqCst)
            }
            Register::Mtime => {}
            Register::Finisher => return finish(value as u16),
        }
        if let Register::Msip(vcpu) | Register::Mtimecmp(vcpu) | Register::File(vcpu) = register
            && vcpu != self.vcpu()
        {
            self.kick(vcpu);
        }
        None
    }

    /// The bits of this hart's `mip` that the CLINT drives, and when its timer next fires.
    #[inline]
    pub(crate) fn clint_lines(&self, now: u64) -> (u64, u64) {
        let software = self.shared.msip[self.vcpu()].load(Acquire) * interrupt::MSI;
        match self.shared.mtimecmp[self.vcpu()].load(Relaxed) {
            due if due <= now => (software | interrupt::MTI, u64::MAX),
            due => (software, due),
        }
    }

    /// Where an access to the PLIC really goes. The kernel has each hart's context for M-mode, so
    /// firmware that has no guest gets the one for S-mode in its place.
    pub(crate) fn redirect(&self, address: u64) -> u64 {
        let moved = |(first, stride): (u64, u64)| {
            let context = address.wrapping_sub(self.table.plic + first) / stride;
            let mut harts = self.harts().iter();
            let hart = harts.find(|hart| u64::from(hart.machine_context) == context)?;
            Some(address - context * stride + u64::from(hart.supervisor_context) * stride)
        };
        let real = moved(ENABLES).or_else(|| moved(CONTEXTS));
        real.filter(|_| self.table.has_guest == 0)
            .unwrap_or(address)
    }
}

/// SiFive's test finisher, as QEMU has it: pass, fail or reset.
fn finish(command: u16) -> Option<Call> {
    let (kind, reason) = match command {
        0x5555 => (0, 0),
        0x3333 => (0, 1),
        0x7777 => (1, 0),
        _ => return None,
    };
    Some(Call {
        extension: SRST,
        function: 0,
        arguments: [kind, reason, 0, 0, 0, 0],
    })
}
