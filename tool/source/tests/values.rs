//! The spellings of numbers, sizes, lists, times and words.

use std::time::Duration;

use septum_source::value;

#[test]
fn numbers() {
    for text in ["4096", " 4_096 ", "0x1000", "0X1_000"] {
        assert_eq!(value::number(text), Ok(4096), "{text}");
    }
    assert_eq!(value::number("0xffff_ffff_ffff_ffff"), Ok(u64::MAX));
    for text in [
        "",
        "_",
        "0x",
        "-1",
        "1.0",
        "1 2",
        "4K",
        "0x1_0000_0000_0000_0000",
    ] {
        assert!(value::number(text).is_err(), "{text}");
    }
}

#[test]
fn sizes() {
    for text in [
        "16MiB",
        "16 MiB",
        "16M",
        "16m",
        "0x100_0000",
        "16384KiB",
        "0x10M",
        "16777216 B",
    ] {
        assert_eq!(value::size(text), Ok(16 << 20), "{text}");
    }
    assert!(value::size("16MB").unwrap_err().contains("write `16MiB`"));
    for text in ["MiB", "1.5GiB", "16 MiBs", "16777216TiB"] {
        assert!(value::size(text).is_err(), "{text}");
    }
    for bytes in [1 << 10, 3 << 20, 1025 << 20, 1 << 50] {
        assert_eq!(value::size(&value::format_size(bytes)), Ok(bytes));
    }
    assert_eq!(value::format_size(1025), "1025 bytes");
}

#[test]
fn lists() {
    assert_eq!(value::list(" 5, 0 ,2 - 3"), Ok(vec![5, 0, 2, 3]));
    assert_eq!(value::list("1-4096").map(|list| list.len()), Ok(4096));
    for (text, cause) in [
        ("", "expected"),
        ("1,", "expected"),
        ("1-2-3", "expected"),
        ("3-1", "backwards"),
        ("0-2,1", "twice"),
        ("0-4096", "at most"),
        ("0-0xffffffffffffffff", "at most"),
    ] {
        assert!(value::list(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn times() {
    for text in ["2s", "2000ms", "2_000_000 us", "2000000000ns"] {
        assert_eq!(value::time(text), Ok(Duration::from_secs(2)), "{text}");
    }
    for text in ["100", "ms", "1.5s", "1h", "99999999999999s"] {
        assert!(value::time(text).is_err(), "{text}");
    }
}

#[test]
fn words() {
    assert_eq!(
        (value::boolean(" true "), value::boolean("false")),
        (Ok(true), Ok(false))
    );
    assert!(value::boolean("yes").is_err());
    let policy = value::choice(&[("stop", 0), ("restart", 1)]);
    assert_eq!(policy(" restart"), Ok(1));
    assert_eq!(policy("restrat").unwrap_err(), "did you mean `restart`?");
    assert_eq!(
        (value::text(" "), value::non_empty(" a ")),
        (Ok(String::new()), Ok("a".into()))
    );
    assert!(value::non_empty(" ").is_err());
}
