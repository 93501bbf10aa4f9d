//! The cores, the way in which they start, and their own lines.

use anyhow::{Result, ensure};

use crate::board::Cpus;
use crate::extent::Extent;
use crate::{Board, PrivateLines};

pub fn check(board: &Board) -> Result<()> {
    let Cpus {
        ids,
        models,
        release,
        ..
    } = &board.cpus;
    ensure!(!ids.is_empty(), "`cpus.ids` is empty");
    ensure!(are_distinct(ids), "`cpus.ids` names a core twice");
    for (key, count) in [("models", models.len()), ("release", release.len())] {
        ensure!(
            count == 0 || count == ids.len(),
            "`cpus.{key}` needs one entry for each of `cpus.ids`"
        );
    }
    let moved = Vec::from_iter(board.private_lines.moved().map(|[_, own]| own));
    ensure!(
        board.riscv.is_none() || release.is_empty() && moved.is_empty(),
        "only an Arm board has `cpus.release` or [private_lines]"
    );
    ensure!(
        are_distinct(release),
        "`cpus.release` has an address twice; each core needs its own"
    );
    for &address in release {
        ensure!(
            address % 8 == 0
                && (board.reserved.iter()).any(|it| it.place().contains(Extent::new(address, 8))),
            "`cpus.release` has {address:#x}, which must be a 64-bit word that `reserved` has"
        );
    }
    let standard = PrivateLines::default().numbers();
    ensure!(
        are_distinct(&moved)
            && (moved.iter()).all(|line| (16..32).contains(line) && !standard.contains(line)),
        "[private_lines] must be four of 16 to 31, and none may have another's usual number"
    );
    Ok(())
}

fn are_distinct<T: Ord>(all: &[T]) -> bool {
    std::collections::BTreeSet::from_iter(all).len() == all.len()
}
