//! A board's architecture, and its `[riscv]` table.

use anyhow::{Result, bail, ensure};
use septum_protocols::riscv::image::HARMLESS_CSRS;

use crate::{Arch, Board, InterruptController};

/// Where the PLIC has each context's page of threshold, claim and complete.
const CONTEXT_PAGES: u64 = 0x20_0000;

/// Checks that a board is of one architecture throughout, and its `[riscv]` table if it has one.
pub fn check(board: &Board) -> Result<()> {
    let (platform, lines, plic) =
        match (board.arch, &board.riscv, board.interrupt_controller.clone()) {
            (Arch::Riscv64, Some(platform), InterruptController::Plic { lines, registers }) => {
                (platform, lines, registers)
            }
            (Arch::Riscv64, ..) => bail!("a `riscv64` board needs a [riscv] table and a `plic`"),
            (_, Some(_), _) | (.., InterruptController::Plic { .. }) => {
                bail!("only a `riscv64` board has a [riscv] table or a `plic`")
            }
            _ => return Ok(()),
        };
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
    ensure!(
        plic.size >= CONTEXT_PAGES + contexts * crate::extent::PAGE,
        "the PLIC's `registers` end before its {contexts} contexts do"
    );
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
        (16..=64).contains(&platform.pmp_entries),
        "`riscv.pmp_entries` must be 16 to 64"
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
