//! Every message, ring and table that crosses a boundary: between PDs, between a PD and the
//! kernel, or from the `septum` tool to either. All of it is little-endian plain data.

#![no_std]
#![forbid(unsafe_code)]

pub mod address;
pub mod atomics;
#[cfg(not(feature = "lean"))]
pub mod attestation;
pub mod boot;
pub mod cache;
#[cfg(not(feature = "lean"))]
pub mod calls;
pub mod config;
pub mod console;
#[cfg(not(feature = "lean"))]
pub mod doorbell;
#[cfg(any(feature = "served", not(target_os = "none")))]
pub mod driver;
pub mod eemi;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod enclave;
pub mod extension;
#[cfg(not(all(target_os = "none", target_arch = "aarch64")))]
pub mod firmware;
pub mod id;
#[cfg(feature = "all")]
pub mod iommu;
pub mod irq;
pub mod journal;
pub mod label;
#[cfg(not(feature = "lean"))]
#[deprecated = "health writes a `journal`"]
pub mod log;
mod numbered;
pub mod operation;
pub mod port;
pub mod psci;
#[cfg(any(not(feature = "lean"), target_arch = "aarch64"))]
pub mod ring;
#[cfg(any(feature = "all", target_arch = "riscv64", not(target_os = "none")))]
pub mod riscv;
pub mod schedule;
pub mod sel4;
#[cfg(any(feature = "served", not(target_os = "none")))]
pub mod served;
pub mod status;
pub mod syndrome;
#[cfg(any(feature = "trace", not(target_os = "none")))]
pub mod trace;
#[cfg(not(feature = "lean"))]
pub mod uart;
#[cfg(any(feature = "virtio", not(target_os = "none")))]
pub mod virtio;
pub mod vmm;
#[cfg(feature = "all")]
pub mod ways;
pub mod wiring;

/// The size of a page, in bytes.
pub const PAGE: u64 = 0x1000;

/// The text of a name that is padded with zeros.
pub fn name(padded: &[u8]) -> &str {
    let bytes = padded.split(|&byte| byte == 0).next().unwrap_or_default();
    core::str::from_utf8(bytes).unwrap_or("?")
}

/// The positions of the set bits of a word, lowest first.
#[derive(Clone, Copy, Debug)]
pub struct Bits(pub u64);

impl Iterator for Bits {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let bit = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}
