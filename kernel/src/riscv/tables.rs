//! RISC-V's part of what the tool has prepared: see [`image`].

use septum_kernel_core::ChannelId;
use septum_protocols::id::ThreadId;
use septum_protocols::irq::WiredIrq;
use septum_protocols::riscv::image;

use crate::image::{Present, address, info};

pub fn platform() -> &'static image::Platform {
    // SAFETY: the tool puts it there, and nothing writes it.
    unsafe { &*((address::kernel() + image::PLATFORM) as *const image::Platform) }
}

pub fn expected() -> &'static image::Expected {
    // SAFETY: the tool puts it there, and nothing writes it.
    unsafe { &*((address::kernel() + image::EXPECTED) as *const image::Expected) }
}

/// The rest of a thread's specification.
pub fn spec(thread: Present) -> &'static image::Thread {
    // SAFETY: the tool puts it at this offset from every thread, and nothing writes it.
    unsafe { &*((thread.address() + image::THREAD) as *const image::Thread) }
}

/// Who is notified of a line, and on which channel.
pub fn owner_of(line: WiredIrq) -> Option<(ThreadId, ChannelId)> {
    let spec = Some(info().lines[line]).filter(|spec| spec.used != 0)?;
    Some((
        ThreadId::field(spec.thread.into()),
        ChannelId::field(spec.channel.into()),
    ))
}
