//! The embedded kernel: Microkit's objects behind seL4's system calls, and mechanism only.
//!
//! No path that a thread takes often has a lock. Each core schedules its own threads, with interrupts masked while it is in the
//! kernel. A call that concerns another core travels there ([`travel`]), so a core waits only for
//! one that it has business with, and partitions that share no channel share no kernel state.

#![no_std]
#![no_main]

#[cfg(target_arch = "aarch64")]
mod arm;
mod boot;
mod budget;
mod cpu;
mod invoke;
mod ipc;
mod report;
#[cfg(target_arch = "riscv64")]
mod riscv;
mod syscall;
mod thread;
mod travel;

#[cfg(target_arch = "aarch64")]
use arm as arch;
#[cfg(target_arch = "riscv64")]
use riscv as arch;
