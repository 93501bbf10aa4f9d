//! The banks, and what is reserved of them.

use anyhow::{Result, bail, ensure};

use crate::Board;
use crate::extent::{Extent, PAGE};

/// Checks the banks' order and the reserved ranges. The banks are valid, and apart.
pub fn check(board: &Board) -> Result<()> {
    ensure!(
        board.banks().is_sorted_by_key(|bank| bank.base),
        "`more_memory` must lie above `memory`, in rising order"
    );
    for (index, reserved) in board.reserved.iter().enumerate() {
        let place = reserved.place();
        ensure!(
            place.is_valid()
                && place.pages() == place
                && (board.bank_at(place)).is_none_or(|bank| bank.contains(place)),
            "`reserved` has {place}, which is not whole pages, or crosses the end of a bank"
        );
        let mut devices = board.devices.iter();
        if let Some((name, _)) = devices.find(|(_, d)| d.regs.iter().any(|r| r.overlaps(place))) {
            bail!("`{name}` overlaps `reserved`");
        }
        ensure!(
            !(board.reserved[..index].iter()).any(|other| other.place().overlaps(place)),
            "`reserved` has {place}, which overlaps another of its ranges"
        );
    }
    if let Some(secret) = board.secret {
        let page = Extent::new(secret, PAGE);
        ensure!(
            secret % PAGE == 0
                && page.is_valid()
                && board.reserved.iter().any(|it| it.place().contains(page)),
            "`secret` must start a page that `reserved` has, so that no system can give it out"
        );
    }
    let first = board.usable_ram().first().copied();
    ensure!(
        first.is_some_and(|first| board.memory.contains(first)),
        "`reserved` leaves nothing of `memory`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZCU102: &str = include_str!("../../../../boards/zcu102.toml");

    #[test]
    fn reserved_ranges_are_cut_out_of_the_banks() {
        let ram = Board::parse("b", ZCU102).unwrap().usable_ram();
        let ram: Vec<_> = ram.iter().map(ToString::to_string).collect();
        let expected = "0x100000..0x3ed00000 0x3ef40000..0x7ff00000 0x800000000..0x880000000";
        assert_eq!(ram.join(" "), expected);
    }

    #[test]
    fn mistakes_are_named() {
        for (good, bad, complaint) in [
            ("0x8_0000_0000", "0x7000_0000", "overlaps `memory`"),
            ("0x7ff0_0000", "0x7ff8_0000", "crosses the end of a bank"),
            ("0xff01_0000", "0xff5e_0000", "`uart1` overlaps `reserved`"),
            ("0x7ff0_0000", "0x3ed0_0000", "overlaps another"),
            ("0xff01_0000", "0x8_0001_0000", "overlaps `more_memory`"),
        ] {
            let error = Board::parse("b", &ZCU102.replace(good, bad)).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
