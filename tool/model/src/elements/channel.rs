//! The `id` by which one of the user's PDs knows a channel to one of Septum's.

use septum_microkit::MAX_ID;
use septum_source::value;

pub fn channel(text: &str) -> Result<u64, String> {
    match value::number(text)? {
        id @ ..=MAX_ID => Ok(id),
        _ => Err(format!("a channel's id is at most {MAX_ID}")),
    }
}
