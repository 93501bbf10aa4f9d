//! A board's architecture, and its `[riscv]` table.

use anyhow::{Result, bail, ensure};
use septum_protocols::riscv::aia::DOMAIN_SIZE;
use septum_protocols::riscv::image::{FIRMWARE_CSRS, HARMLESS_CSRS, pmp};
use septum_protocols::riscv::tables::MAX_EVENTS;

use crate::controller::Aplic;
use crate::extent::PAGE;
use crate::riscv::Platform;
use crate::{Arch, Board, InterruptController};

/// Where the PLIC has each context's page of threshold, claim and complete.
const CONTEXT_PAGES: u64 = 0x20_0000;

/// Checks that a board is of one architecture throughout, and its `[riscv]` table if it has one.
pub fn check(board: &Board) -> Result<()> {
    let (controller, is_gic) = (&board.interrupt_controller, board.injects_interrupts());
    let platform = match (board.arch, &board.riscv, is_gic) {
        (Arch::Riscv64, Some(platform), false) => platform,
        (Arch::Riscv64, ..) => {
            bail!("a `riscv64` board needs a [riscv] table and a `plic` or an `aplic`")
        }
        (_, None, true) => return Ok(()),
        _ => bail!("only a `riscv64` board has a [riscv] table, a `plic` or an `aplic`"),
    };
    let lines = controller.lines();
    let cores = board.cpus.ids.len();
    ensure!(
        board.cpus.ids.iter().copied().eq(0..cores as u64),
        "on RISC-V, `cpus.ids` must count up from 0"
    );
    ensure!(
        platform.harts.len() == cores,
        "`riscv.harts` needs one entry for each of `cpus.ids`"
    );
    ensure!((2..=1024).contains(&lines), "`lines` must be 2 to 1024");
    let contexts = u64::from(platform.machine_context(cores));
    match controller {
        InterruptController::Aplic(aplic) => check_aplic(aplic, platform)?,
        _ => ensure!(
            controller.frames()[0].size >= CONTEXT_PAGES + contexts * PAGE,
            "the PLIC's `registers` end before its {contexts} contexts do"
        ),
    }
    let is_name = |name: &str| {
        let legal = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(legal)
    };
    ensure!(
        platform.isa.starts_with("rv64i") && platform.extensions().all(is_name),
        "`riscv.isa` must be written like `rv64imac_zicsr`"
    );
    ensure!(platform.timebase > 0, "`riscv.timebase` may not be zero");
    ensure!(
        (pmp::FEWEST as u32..=64).contains(&platform.pmp_entries),
        "`riscv.pmp_entries` must be 8 to 64"
    );
    ensure!(
        platform.power_off.is_none_or(|off| off.address % 4 == 0),
        "`riscv.power_off` must be a 32-bit register"
    );
    let harmless = &platform.harmless_csrs;
    ensure!(
        harmless.len() <= HARMLESS_CSRS && harmless.iter().all(|&number| number < 0x1000),
        "`riscv.harmless_csrs` takes at most {HARMLESS_CSRS} numbers, each below 0x1000"
    );
    // Section 2.2 of the privileged specification leaves these to vendors.
    let is_custom = |number: u16| (0x400..0x1000).contains(&number) && number & 0x1c0 == 0x1c0;
    let vendors = &platform.firmware_csrs;
    ensure!(
        vendors.len() <= FIRMWARE_CSRS && vendors.iter().all(|csr| is_custom(csr.number)),
        "`riscv.firmware_csrs` takes at most {FIRMWARE_CSRS} custom CSRs of M-mode or S-mode, such as 0x7c0"
    );
    ensure!(
        platform.block_size.is_power_of_two() && (8..=PAGE).contains(&platform.block_size.into()),
        "`riscv.block_size` must be a power of two from 8 to {PAGE}"
    );
    ensure!(
        platform.counters.is_none_or(|count| count <= 29),
        "`riscv.counters` is at most 29"
    );
    ensure!(
        platform.events.len() <= MAX_EVENTS
            && platform
                .events
                .iter()
                .all(|it| (1..0x2_0000).contains(&it.event)),
        "`riscv.events` takes at most {MAX_EVENTS} of the SBI's hardware events, from 0x1 to 0x1ffff"
    );
    ensure!(
        platform.local_irq.is_none_or(|line| {
            let is_idle = platform.harts.get(line.hart as usize) == Some(&crate::riscv::Modes::M);
            is_idle
                && line.hart < 8
                && (4..64).contains(&line.bit)
                && (lines..1020).contains(&line.irq)
        }),
        "`riscv.local_irq` needs a `hart` below 8 with no S-mode, a `bit` from 4 to 63, and an `irq` from {lines} to 1019"
    );
    Ok(())
}

fn check_aplic(aplic: &Aplic, platform: &Platform) -> Result<()> {
    ensure!(
        platform.has("ssaia"),
        "with an `aplic`, `riscv.isa` must have `ssaia`"
    );
    ensure!(
        aplic.machine_domain.size.min(aplic.supervisor_domain.size) >= DOMAIN_SIZE,
        "each of the APLIC's domains has at least {DOMAIN_SIZE:#x} bytes"
    );
    ensure!(
        aplic.guest_index_bits <= if platform.has("h") { 6 } else { 0 },
        "`guest_index_bits` is at most 6, and needs `h` in `riscv.isa`"
    );
    ensure!(
        aplic.identities < 2048 && aplic.identities % 64 == 63,
        "`identities` must be one less than a multiple of 64, up to 2047"
    );
    ensure!(
        aplic
            .files()
            .iter()
            .all(|files| files.base.is_multiple_of(files.size)),
        "the first hart's files must be aligned to the room that all harts' take"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ICICLE: &str = include_str!("../../../../boards/icicle.toml");

    #[test]
    fn a_hart_without_supervisor_mode_has_one_context() {
        let platform = Board::parse("b", ICICLE).unwrap().riscv.unwrap();
        let contexts =
            (0..3).map(|c| (platform.machine_context(c), platform.supervisor_context(c)));
        assert!(contexts.eq([(0, None), (1, Some(2)), (3, Some(4))]));
        let names: Vec<_> = platform.extensions().collect();
        assert_eq!(names.join(" "), "i m a f d c zicntr zicsr zifencei");
    }

    #[test]
    fn mistakes_are_named() {
        for (good, bad, complaint) in [
            ("\"riscv64\"", "\"aarch64\"", "only a `riscv64` board"),
            ("[0, 1, 2, 3, 4]", "[1, 2, 3, 4, 5]", "count up from 0"),
            ("\"M\", ", "", "one entry for each"),
            ("\"M\", ", "\"S\", ", "unknown variant `S`"),
            ("size = 0x400_0000", "size = 0x20_8000", "its 9 contexts"),
            ("_zicsr", "__zicsr", "`riscv.isa`"),
            ("0xc000_0000", "0xa000_0000", "`riscv.aliases` overlaps"),
            ("0x2010_0000", "0x0200_0000", "overlaps `riscv.clint`"),
            ("mmu =", "harmless_csrs = [0x1000]\nmmu =", "below 0x1000"),
            ("irq = 91", "irq = 0", "interrupt 0 of `uart1`"),
        ] {
            let error = Board::parse("b", &ICICLE.replace(good, bad)).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
