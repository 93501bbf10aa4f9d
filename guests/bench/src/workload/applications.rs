//! Small programs of the kinds in MiBench's automotive suite, and two that stress memory.

use core::hint::black_box;

/// Each gets fresh memory of this many words, which Linux has yet to back with pages.
pub const WORDS: usize = 1 << 20;
const WIDTH: usize = 512;

type Application = fn(&mut [u64]);

pub const ALL: [(&str, Application); 7] = [
    ("roots", roots),
    ("bits", bits),
    ("sort", sort),
    ("smooth", |memory| filter(memory, smooth)),
    ("edges", |memory| filter(memory, edge)),
    ("pages", pages),
    ("chase", chase),
];

fn noise(words: &mut [u64]) -> &mut [u64] {
    let mut state = 1u64;
    words.fill_with(|| {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        state ^ state >> 32
    });
    words
}

/// Square roots and common divisors.
fn roots(memory: &mut [u64]) {
    for word in noise(&mut memory[..30_000]) {
        let (mut a, mut b) = (*word, word.isqrt());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        *word = a;
    }
}

/// Counts bits one by one.
fn bits(memory: &mut [u64]) {
    for word in noise(&mut memory[..30_000]) {
        let (mut left, mut count) = (*word, 0);
        while left != 0 {
            (left, count) = (black_box(left & (left - 1)), count + 1);
        }
        *word = count;
    }
}

fn sort(memory: &mut [u64]) {
    noise(&mut memory[..50_000]).sort_unstable();
}

/// Makes each pixel of an image from the nine round it in another.
fn filter(memory: &mut [u64], pixel: impl Fn([[u64; 3]; 3]) -> u64) {
    let (from, to) = memory.split_at_mut(WIDTH * WIDTH);
    noise(from).iter_mut().for_each(|it| *it &= 0xff);
    for (at, to) in to[..WIDTH * (WIDTH - 2) - 2].iter_mut().enumerate() {
        *to = pixel([0, 1, 2].map(|row| [0, 1, 2].map(|column| from[at + row * WIDTH + column])));
    }
}

fn smooth(square: [[u64; 3]; 3]) -> u64 {
    square.as_flattened().iter().sum::<u64>() / 9
}

/// How many of the others are unlike the middle one.
fn edge(square: [[u64; 3]; 3]) -> u64 {
    let is_unlike = |it: &&u64| it.abs_diff(square[1][1]) > 20;
    square.as_flattened().iter().filter(is_unlike).count() as u64
}

/// A page fault for each store.
fn pages(memory: &mut [u64]) {
    memory.iter_mut().step_by(512).for_each(|word| *word = 1);
}

/// Loads from all over the memory, each at an address that the last has given.
fn chase(memory: &mut [u64]) {
    let memory = noise(memory);
    let next = |at: usize, step: usize| (memory[at] as usize ^ step) % WORDS;
    black_box((0..500_000).fold(0, next));
}
