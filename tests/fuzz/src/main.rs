//! One libFuzzer program for every parser and decoder. `FUZZ_TARGET` names one, and `scripts/fuzz` runs each.
//!
//! A target may refuse its input. It must not panic, overflow, hang or take much memory.

#![cfg_attr(feature = "link", no_main)]

mod back_ends;
mod decoders;
mod files;

use std::sync::LazyLock;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 22] = [
    ("system", files::system),
    ("board", files::board),
    ("guest", files::guest),
    ("tree", files::tree),
    ("overlay", files::overlay),
    ("pd", files::pd),
    ("import", files::import),
    ("image", files::image),
    ("script", files::script),
    ("report", files::report),
    ("log", files::log),
    ("payload", |bytes| _ = septum_update::unpack(bytes)),
    ("a64", decoders::a64),
    ("aarch32", decoders::aarch32),
    ("riscv", decoders::riscv),
    ("syndrome", decoders::syndrome),
    ("text", decoders::text),
    ("paging", decoders::paging),
    ("vmm", decoders::vmm),
    ("disk", back_ends::disk),
    ("switch", back_ends::switch),
    ("vsock", back_ends::vsock),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.map(|it| it.1).unwrap_or_else(|| {
        println!("{}", TARGETS.map(|(name, _)| name).join(" "));
        std::process::exit(i32::from(!wanted.is_empty()))
    })
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| TARGET(bytes));

/// Runs the target on one input, with no fuzzer.
#[cfg(not(feature = "link"))]
fn main() -> std::io::Result<()> {
    let target = *TARGET;
    std::env::args_os()
        .skip(1)
        .try_for_each(|path| std::fs::read(path).map(|it| target(&it)))
}

/// An input, as a row of values. Past its end they are zeros.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn bytes(&mut self, most: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(most.min(self.0.len()));
        self.0 = rest;
        taken
    }

    fn take<T: zerocopy::FromBytes>(&mut self) -> T {
        let mut padded = self.bytes(size_of::<T>()).to_vec();
        padded.resize(size_of::<T>(), 0);
        T::read_from_bytes(&padded).expect("it has that size")
    }
}
