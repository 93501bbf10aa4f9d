//! The performance counters of a guest that has them. Its broker decides what they count.

use core::arch::asm;

use septum_protocols::Bits;

/// The first numbers of the CSRs that hold counts, and of those that select events.
pub const COUNTS: u16 = 0xb00;
pub const EVENTS: u16 = 0x320;
/// The first counter whose event can be chosen.
const FIRST_CHOSEN: usize = 3;

/// Writes a CSR of a counter that the hart has, and gives its old value.
pub fn swap<const FIRST: u16>(counter: usize, mut value: u64) -> u64 {
    macro_rules! one_of {
        ($($counter:literal)*) => {
            match counter {
                _ if FIRST == EVENTS && counter < FIRST_CHOSEN => {}
                // SAFETY: the kernel does not use the counters.
                $($counter => unsafe {
                    asm!("csrrw {0}, {1}, {0}", inout(reg) value, const FIRST + $counter,
                        options(nomem, nostack))
                },)*
                _ => {}
            }
        };
    }
    one_of!(0 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    value
}

/// By counter: its event and its count.
pub type Saved = [[u64; 2]; 32];

/// Exchanges some counters with what is saved of them.
#[inline(never)]
pub fn exchange(counters: u64, saved: &mut Saved) {
    for counter in Bits(counters) {
        if let Some([event, count]) = saved.get_mut(counter) {
            (*event, *count) = (
                swap::<EVENTS>(counter, *event),
                swap::<COUNTS>(counter, *count),
            );
        }
    }
}

/// Gives some counters no event and no count.
pub fn reset(counters: u64) {
    if counters != 0 {
        exchange(counters, &mut [[0; 2]; 32]);
    }
}
