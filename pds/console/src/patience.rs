//! How long other text waits for the end of a line that is on the screen.

/// It waits while that line has grown lately, and never for longer than the limit. So a prompt that
/// nobody types at holds nothing up.
#[derive(Debug)]
pub struct Patience {
    limit: u64,
    grown_at: u64,
    waits_since: Option<u64>,
}

impl Patience {
    /// All times are in the unit of `limit`.
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            grown_at: 0,
            waits_since: None,
        }
    }

    /// The line has appeared, or grown.
    pub fn renew(&mut self, now: u64) {
        self.grown_at = now;
    }

    /// Nothing waits.
    pub fn rest(&mut self) {
        self.waits_since = None;
    }

    /// Whether other text is still to wait.
    pub fn lasts(&mut self, now: u64) -> bool {
        let since = *self.waits_since.get_or_insert(now);
        now < since.min(self.grown_at).saturating_add(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_an_idle_line_nor_an_endless_one_holds_others_up() {
        let mut patience = Patience::new(10);
        patience.renew(100);
        assert!(patience.lasts(109) && !patience.lasts(110));
        patience.rest();
        let mut grow = |now| {
            patience.renew(now);
            patience.lasts(now)
        };
        assert_eq!((200..300).find(|&now| !grow(now)), Some(210));
    }
}
