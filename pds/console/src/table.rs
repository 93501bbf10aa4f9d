//! What the tool tells the console.

use septum_protocols::config;
use septum_protocols::wiring::console::SUBJECTS;
use septum_runtime::memory::{PdAddress, Table};

pub static TABLE: Table<config::Console> = Table::config();
pub static HEALTHS: Table<config::Health> = Table::at(PdAddress(SUBJECTS));
