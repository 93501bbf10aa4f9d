//! An image for RISC-V: see `septum_protocols::riscv::image`.

use anyhow::{Context, Result, ensure};
use septum_microkit::Perms;
use septum_protocols::boot::{self, BootInfo, Load, ThreadSpec};
use septum_protocols::riscv::image::{self, Platform};

use super::memory::{Memory, decode};
use super::tables::{self, Format};
use crate::facts::{Boot, Facts, Grant, Space, Thread};

/// `satp` without its root: the mode, and no ASID.
const SV39: u64 = 8 << 16;
const ROOT_BITS: u32 = 44;

pub fn read(
    memory: &mut Memory,
    expected: &Facts,
    facts: &mut Facts,
    boot: &mut Boot,
) -> Result<BootInfo> {
    let start = memory.start;
    let info: BootInfo = memory.read(start + image::BOOT_INFO)?;
    let mut end = start + image::THREADS;
    for expected in super::roster(&info, expected)? {
        let thread = thread(memory, end, expected);
        facts
            .threads
            .push(thread.with_context(|| format!("in {expected}"))?);
        end += image::THREAD_STRIDE;
    }
    let last = facts
        .threads
        .iter()
        .map(|it| it.spec.core)
        .max()
        .unwrap_or(0);
    end = end.max(start + image::core(last as usize) + image::CORE_STRIDE);
    memory.keep(start, end - start);

    let Platform { pd_pmp, .. } = memory.read(start + image::PLATFORM)?;
    let fence = tables::pmp(&pd_pmp.addresses, pd_pmp.settings)?;
    let hides_kernel = |it: &Grant| {
        it.frames.start <= start
            && end <= it.frames.end
            && !(it.perms.read || it.perms.write || it.perms.execute)
    };
    ensure!(
        fence.first().is_some_and(hides_kernel),
        "the PDs' first PMP entry does not hide the kernel"
    );

    let loads = start + image::BOOT_INFO + size_of::<BootInfo>() as u64;
    boot.loads = decode(&memory.bytes(loads, u64::from(info.loads) * size_of::<Load>() as u64)?);
    Ok(info)
}

/// The thread whose memory is at `base`.
fn thread(memory: &mut Memory, base: u64, expected: &Thread) -> Result<Thread> {
    let spec: ThreadSpec = memory.read(base + boot::THREAD_SPEC)?;
    let own: image::Thread = memory.read(base + image::THREAD)?;
    if expected.is_vcpu() {
        return super::identify(spec, expected, guest_space(&own)?);
    }
    ensure!(
        spec.vttbr >> ROOT_BITS == SV39,
        "`satp` is {:#x}",
        spec.vttbr
    );
    let space = tables::walk(memory, (spec.vttbr % (1 << ROOT_BITS)) << 12, Format::Sv39)?;
    let written = Some(own.ipc_buffer);
    Ok(Thread {
        written,
        ..super::identify(spec, expected, space)?
    })
}

fn guest_space(own: &image::Thread) -> Result<Space> {
    let image::Pmp {
        addresses,
        settings,
    } = own.pmp;
    let mut space = tables::flat(tables::pmp(&addresses, settings)?)?;
    let frames = tables::napot(addresses[0]);
    let mut dormant = vec![Grant {
        address: frames.start,
        frames,
        perms: Perms::RW,
        is_cached: None,
    }];
    for extra in own.attachable {
        ensure!(
            extra[0] & settings[0] == 0 && extra[1] & settings[1] == 0,
            "a device's PMP entries are not its own"
        );
        dormant.extend(tables::pmp(&addresses, extra)?);
    }
    space.dormant = dormant.into_iter().map(|it| (0, it)).collect();
    Ok(space)
}
