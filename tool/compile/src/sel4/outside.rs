//! Guests' RAM and images, in RAM that seL4 takes for a device's.
//!
//! Microkit's initialiser zeroes all other memory and fills in every prefill before any PD runs, so
//! a critical guest would wait for its neighbours' megabytes. A broker zeroes its guest's RAM anyway,
//! and a few instructions before seL4's loader copy the images far sooner.

use std::ops::Range;

use septum_board::extent::{Extent, LARGE_PAGE};
use septum_microkit::{Contents, Prefill, Region, System};
use septum_model::Model;

/// The images that have left a system, and where they belong.
#[derive(Default)]
pub struct Cargo {
    base: u64,
    bytes: Contents,
}

/// Moves as much as fits out of `sel4s` RAM, if any partition is critical and the board has a place.
pub fn move_out(model: &Model, sel4s: &[Range<u64>], system: &mut System) -> Cargo {
    let (board, mut cargo) = (&model.board, Cargo::default());
    let is_urgent = model.partitions.iter().any(|it| it.critical);
    let Some(outside) = (board.microkit.as_ref()).and_then(|it| it.outside.filter(|_| is_urgent))
    else {
        return cargo;
    };
    let fixed = |it: &Region| Some(Extent::new(it.phys_addr?, it.size));
    let mut taken = Vec::from_iter(system.regions.iter().filter_map(fixed));
    taken.extend(sel4s.iter().map(Extent::from));
    taken.extend(outside.less(&board.usable_ram()));
    let mut place = |size| {
        let found = outside.first_fit(size, LARGE_PAGE, &taken)?;
        taken.push(found);
        Some(found.base)
    };

    let is_large = |it: &&mut Region| it.phys_addr.is_none() && it.size.is_multiple_of(LARGE_PAGE);
    let (images, others): (Vec<_>, Vec<_>) = (system.regions.iter_mut().filter(is_large))
        .partition(|it| matches!(it.prefill, Some(Prefill::Shared(_))));
    if let Some(base) = place(images.iter().map(|it| it.size).sum()) {
        cargo.base = base;
        for region in images {
            let offset = cargo.bytes.len();
            if let Some(Prefill::Shared(bytes)) = region.prefill.take() {
                cargo.bytes.put(offset, bytes);
            }
            cargo.bytes.grow_to(offset + region.size as usize);
            region.phys_addr = Some(base + offset as u64);
        }
    }
    for region in others
        .into_iter()
        .filter(|it| !it.zeroed && it.prefill.is_none())
    {
        region.phys_addr = place(region.size);
    }
    cargo
}

/// Copies the cargo, which starts 128 bytes on, and then starts the loader as it was. Before the
/// cargo are four words: its destination, the end of that, the distance back to the loader, and the
/// loader's first instruction.
const UNLOADER: [u32; 20] = [
    0x1000_0409, // adr x9, cargo
    0x5800_02ea, // ldr x10, destination
    0x5800_030b, // ldr x11, end
    0xa8c1_352c, // 0: ldp x12, x13, [x9], #16
    0xa8c1_3d2e, // ldp x14, x15, [x9], #16
    0xa881_354c, // stp x12, x13, [x10], #16
    0xa881_3d4e, // stp x14, x15, [x10], #16
    0xeb0b_015f, // cmp x10, x11
    0x54ff_ff63, // b.lo 0b
    0x10ff_fee9, // adr x9, start
    0x5800_024a, // ldr x10, distance
    0xcb0a_0129, // sub x9, x9, x10
    0x1800_024a, // ldr w10, instruction
    0xb900_012a, // str w10, [x9]
    0xd50b_7a29, // dc cvac, x9
    0xd503_3f9f, // dsb sy
    0xd508_751f, // ic iallu
    0xd503_3f9f, // dsb sy
    0xd503_3fdf, // isb
    0xd61f_0120, // br x9
];

impl Cargo {
    /// Puts it behind Microkit's image, whose first instruction becomes a branch to the [`UNLOADER`].
    /// Gives nothing if that is too far for a branch.
    pub fn stow(self, mut loader: Vec<u8>) -> Option<Contents> {
        const BRANCH: u32 = 0x1400_0000;
        if self.bytes.is_empty() {
            return Some(loader.into());
        }
        let start = loader.len().next_multiple_of(64);
        let branch = BRANCH | Some(start as u32 / 4).filter(|_| start < 128 << 20)?;
        let first = std::mem::replace(loader.first_chunk_mut()?, branch.to_le_bytes());
        let end = self.base + self.bytes.len() as u64;
        loader.resize(start, 0);
        loader.extend(UNLOADER.map(u32::to_le_bytes).concat());
        loader.resize(start + 96, 0);
        let words = [
            self.base,
            end,
            start as u64,
            u32::from_le_bytes(first).into(),
        ];
        loader.extend(words.map(u64::to_le_bytes).concat());
        let mut image = Contents::from(loader);
        image.put(start + 128, self.bytes);
        Some(image)
    }
}
