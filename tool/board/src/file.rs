//! Finding and reading a board file.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use toml::de::Error as TomlError;

use crate::InterruptController;
use crate::board::Board;
use crate::check::check;

/// The boards that are built into the command, by name.
pub const BUILT_IN: [(&str, &str); 9] = [
    (
        "qemu_virt_aarch64",
        include_str!("../../../boards/qemu_virt_aarch64.toml"),
    ),
    (
        "qemu_virt_aarch64_gicv3",
        include_str!("../../../boards/qemu_virt_aarch64_gicv3.toml"),
    ),
    (
        "qemu_virt_riscv64",
        include_str!("../../../boards/qemu_virt_riscv64.toml"),
    ),
    (
        "qemu_virt_riscv64_aia",
        include_str!("../../../boards/qemu_virt_riscv64_aia.toml"),
    ),
    ("zcu102", include_str!("../../../boards/zcu102.toml")),
    ("icicle", include_str!("../../../boards/icicle.toml")),
    ("raspi4b", include_str!("../../../boards/raspi4b.toml")),
    (
        "imx8mp_evk",
        include_str!("../../../boards/imx8mp_evk.toml"),
    ),
    ("versal", include_str!("../../../boards/versal.toml")),
];

impl Board {
    /// Finds a built-in board, or reads the board file that `name` names, relative to `base`.
    pub fn find(name: &str, base: &Path) -> Result<Self> {
        if let Some((name, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
            return Self::parse(name, text);
        }
        let path = base.join(name);
        if !name.contains(['/', '.']) && !path.is_file() {
            let known = BUILT_IN.map(|(name, _)| name).join(", ");
            bail!("unknown board `{name}`; give the path of a board file, or one of: {known}");
        }
        let source = septum_host::files::read_text(&path, 1 << 20)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(&stem, source.text()).map_err(|why| match why.downcast_ref::<TomlError>() {
            Some(error) => {
                let place = source.locate(error.span().unwrap_or_default().into());
                anyhow!("bad board file {place}: {}", error.message())
            }
            None => why.context(format!("bad board file {}", path.display())),
        })
    }

    /// Reads and checks the text of a board file.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut board = Self {
            name: name.into(),
            ..toml::from_str(text)?
        };
        if let InterruptController::Aplic(aplic) = &mut board.interrupt_controller {
            aplic.hart_bits = board.cpus.ids.len().next_power_of_two().ilog2();
        }
        check(&board)?;
        board.add_stand_in()?;
        let end = board.banks().last().map_or(0, |bank| bank.end());
        if let Some(microkit) = board.microkit.as_mut().filter(|it| it.log == 0) {
            microkit.log = end.saturating_sub(3 << 20);
        }
        Ok(board)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_boards_are_valid() {
        for (name, _) in BUILT_IN {
            assert_eq!(Board::find(name, Path::new("")).unwrap().name, name);
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (good, bad, complaint) in [
            ("ids = [0, 1, 2, 3]", "ids = []", "is empty"),
            ("ids = [0, 1, 2, 3]", "ids = [0, 0]", "twice"),
            ("irq = 34", "irq = 27", "interrupt 27 of `rtc0`"),
            ("0x0901_0000", "0x4001_0000", "`rtc0` overlaps `memory`"),
            (
                "0x2000_0000",
                "0x3000_0000",
                "`spare.window` overlaps `memory`",
            ),
            ("apb_pclk = ", "pclk = ", "the clock `apb_pclk`"),
            ("console = \"uart0\"", "console = \"uart9\"", "`console`"),
            ("node = \"rtc\"", "node = \"a/b\"", "`a/b`"),
            ("offset = 0x1c", "offset = 0x1000", "`quiesce` of `rtc0`"),
            ("0x0804_0000", "0xffff_ffff_ffff_f000", "the address space"),
            ("ways", "waist", "unknown field `waist`"),
        ] {
            let error = Board::parse("b", &BUILT_IN[0].1.replace(good, bad)).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
