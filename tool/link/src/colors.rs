//! Cache colours. Pages of different colours never meet in a set of the last-level cache.

use std::collections::BTreeMap;

use septum_microkit::PAGE;

/// Some of a cache's colours, and at least one. A page's colour is its number modulo their total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Colors {
    total: u64,
    mask: u128,
}

impl Colors {
    /// The most colours that are told apart.
    pub const MOST: u64 = u128::BITS as u64;
    /// No restriction: the cache is taken as a whole, and memory is contiguous.
    pub const ANY: Self = Self { total: 1, mask: 1 };

    /// Those of `total` colours that are `chosen`, or `None` if none is.
    ///
    /// # Panics
    ///
    /// If `total` is not a power of two, or is over [`Self::MOST`].
    pub fn new(total: u64, chosen: impl Fn(u64) -> bool) -> Option<Self> {
        assert!(total.is_power_of_two() && total <= Self::MOST);
        let bits = (0..total).filter(|&color| chosen(color));
        let colors = Self {
            total,
            mask: bits.fold(0, |mask, color| mask | 1 << color),
        };
        match colors.count() {
            0 => None,
            count if count == total => Some(Self::ANY),
            _ => Some(colors),
        }
    }

    /// Each of them, in rising order.
    pub fn iter(self) -> impl Iterator<Item = u64> + Clone {
        (0..self.total).filter(move |color| self.mask >> color & 1 != 0)
    }

    /// How many they are.
    pub fn count(self) -> u64 {
        self.mask.count_ones().into()
    }

    /// The distance between two pages of one colour.
    pub fn stride(self) -> u64 {
        self.total * PAGE
    }

    /// Whether the page at a physical address has one of them.
    pub fn holds(self, address: u64) -> bool {
        self.mask >> (address / PAGE % self.total) & 1 != 0
    }
}

impl Default for Colors {
    fn default() -> Self {
        Self::ANY
    }
}

/// Who has which colours. By default nobody has any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Coloring {
    /// By core: for the kernel's code, tables and data there, and all that is private to its PDs.
    pub cores: BTreeMap<u32, Colors>,
    /// By PD, where that differs from its core.
    pub pds: BTreeMap<String, Colors>,
    /// By region. One that must be contiguous has every colour instead.
    pub regions: BTreeMap<String, Colors>,
    /// For everything else.
    pub common: Colors,
}

impl Coloring {
    /// The colours of a core.
    pub fn of_core(&self, core: u32) -> Colors {
        self.cores.get(&core).copied().unwrap_or(self.common)
    }

    /// The distance between two pages of one colour, if anything is coloured.
    pub(crate) fn stride(&self) -> Option<u64> {
        let all = self.cores.values().chain(self.regions.values());
        let colored = all
            .chain([&self.common])
            .filter(|&&colors| colors != Colors::ANY);
        colored.map(|colors| colors.stride()).max()
    }

    /// The colours of a region.
    pub fn of_region(&self, name: &str) -> Colors {
        self.regions.get(name).copied().unwrap_or(self.common)
    }
}
