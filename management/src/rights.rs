//! What a `<manages>` allows.

/// A set of rights over one partition. None implies another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights(pub u8);

impl Rights {
    /// To read its state, starts, last fault, counts and log.
    pub const STATUS: Self = Self(1 << 0);
    /// To stop, start and restart it.
    pub const RESTART: Self = Self(1 << 1);
    /// To give it a signed payload.
    pub const UPDATE: Self = Self(1 << 2);
    /// To read its dump.
    pub const DUMP: Self = Self(1 << 3);

    /// Each of them, as a system file writes it.
    pub const ALL: [(&str, Self); 4] = [
        ("status", Self::STATUS),
        ("restart", Self::RESTART),
        ("update", Self::UPDATE),
        ("dump", Self::DUMP),
    ];

    /// Whether it has any of `others`.
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// Those of both.
    pub const fn and(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    /// The words for those that it has.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        (Self::ALL.into_iter()).filter_map(move |(word, right)| self.has(right).then_some(word))
    }
}
