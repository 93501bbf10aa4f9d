//! The performance counters, as far as `bandwidth` and `pmu` need them.

use serde::Deserialize;

/// Each core's performance monitor.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pmu {
    /// The number of the event that stands for an access to memory.
    pub event: u16,
    /// The overflow interrupt of each core.
    pub irqs: Vec<u32>,
}
