//! Addresses and sizes that must be whole pages.

use septum_board::extent::{ADDRESS_LIMIT, PAGE};
use septum_source::value;

fn paged(parser: fn(&str) -> Result<u64, String>) -> impl Fn(&str) -> Result<u64, String> {
    move |text| match parser(text)? {
        value if value >= ADDRESS_LIMIT => Err(format!("it must be below {ADDRESS_LIMIT:#x}")),
        value if value % PAGE != 0 => Err(format!("it must be a multiple of {PAGE:#x}, one page")),
        value => Ok(value),
    }
}

pub fn page_address(text: &str) -> Result<u64, String> {
    paged(value::number)(text)
}

pub fn page_offset(text: &str) -> Result<u64, String> {
    paged(value::size)(text)
}

pub fn page_size(text: &str) -> Result<u64, String> {
    match page_offset(text)? {
        0 => Err("it may not be zero".into()),
        size => Ok(size),
    }
}
