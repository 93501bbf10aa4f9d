//! `septum map`.

use serde_json::{Value, json};

use crate::{Project, partition};

impl Project {
    fn map(&self, format: &str, flags: &[&str]) -> String {
        let args = [&["map", "system.xml", "--format", format], flags].concat();
        self.septum(&args).passes().out
    }

    pub fn json(&self, flags: &[&str]) -> Value {
        serde_json::from_str(&self.map("json", flags)).unwrap()
    }
}

/// The entries of a list that have this value under `key`.
fn having<'a>(list: &'a Value, key: &str, value: &str) -> Vec<&'a Value> {
    let entries = list.as_array().unwrap().iter();
    entries.filter(|entry| entry[key] == value).collect()
}

#[test]
fn it_shows_each_resource_with_its_owner() {
    let project = Project::new();
    project.system(&(partition("a", "0", "colors='0-3'", "<device name='rtc0' delivery='fast'/>")
        + &partition("b", "1-2", "bandwidth='20000/1ms'", "<device name='edu0'/>")
        + "<shared_memory name='m' size='1M' phys_addr='0x8000_0000' cached='false'>
             <member partition='a'/><member partition='b' perms='r' notify='false' vaddr='0x3000_0000'/>
           </shared_memory>"));
    let map = project.json(&[]);
    assert_eq!(
        map["cores"][1],
        json!({"cpu": 1, "partition": "b", "partitions": ["b"], "pds": ["b_broker", "b_vmm", "b_cache0"],
            "longest_masked": null})
    );
    // The installed programs are stand-ins here.
    assert!(map["unbounded"][0].as_str().unwrap().contains(".elf"));
    let shared = having(&map["memory"], "name", "m")[0];
    assert_eq!(shared["start"], 0x8000_0000u64);
    assert_eq!(
        shared["access"][1],
        json!({"who": "b", "perms": "r", "address": 0x3000_0000})
    );
    let ram = &having(&map["memory"], "name", "a_ram")[0]["access"];
    assert_eq!(
        [&ram[0]["who"], &ram[1]["who"], &ram[2]],
        [&json!("a"), &json!("a_broker"), &Value::Null]
    );
    for (name, owners, dma) in [
        ("uart0", json!(["console"]), Value::Null),
        ("edu0", json!(["b"]), json!("protected")),
        ("gpio0", json!([]), Value::Null),
    ] {
        let device = having(&map["devices"], "name", name)[0];
        assert_eq!((&device["owners"], &device["dma"]), (&owners, &dma));
    }
    let route =
        |map: &Value, source| having(&map["interrupts"], "source", source)[0]["route"].clone();
    assert_eq!(route(&map, "rtc0"), json!(["kernel"]));
    assert_eq!(
        route(&map, "edu0"),
        json!(["kernel", "b_broker", "b_vmm", "b_broker"])
    );
    assert_eq!(
        [&map["colors"][3], &map["colors"][4]],
        [&json!(["a"]), &json!(["b"])]
    );
    let ends = &having(&map["channels"], "doorbell", "m")[0]["ends"];
    assert_eq!([&ends[0]["notify"], &ends[1]["notify"]], [true, false]);
    for format in ["text", "html"] {
        let shown = project.map(format, &[]);
        assert!(
            ["0x80000000..0x80100000", "b_vmm", "4-15", "20000/1ms"]
                .iter()
                .all(|t| shown.contains(t))
        );
    }

    // There the RAM is a region for each run of pages, and no route passes the broker by.
    project.system(&partition(
        "a",
        "0",
        "colors='0-3' delivery='fast'",
        "<device name='rtc0'/>",
    ));
    let map = project.json(&["--kernel", "sel4"]);
    assert_eq!(having(&map["memory"], "kind", "guest")[0]["size"], 16 << 20);
    assert_eq!(route(&map, "rtc0"), json!(["kernel", "a_broker"]));
}

#[test]
fn a_neighbour_is_trusted_only_as_far_as_the_file_makes_it() {
    let project = Project::new();
    let shared = |rights| {
        format!(
            "<shared_memory name='m' size='4K'><member partition='a'/><member partition='b' {rights}/></shared_memory>"
        )
    };
    let unprotected = "<device name='edu0' dma='unprotected'/>";
    for (attributes, children, more, level, weakens) in [
        (
            "",
            "<device name='edu0'/>",
            shared("perms='r' notify='false'"),
            "",
            false,
        ),
        ("", "", shared(""), "data", false),
        ("delivery='direct'", "", String::new(), "progress", true),
        ("", unprotected, String::new(), "everything", true),
    ] {
        let both = partition("a", "0", "", "") + &partition("b", "1", attributes, children);
        let map = project.system(&(both + &more)).json(&[]);
        let trusts = &map["partitions"][0]["trusts"];
        let of_b = having(trusts, "who", "b");
        assert_eq!(
            of_b.first().map_or("", |t| t["level"].as_str().unwrap()),
            level
        );
        assert_eq!(of_b.iter().any(|trust| trust["weakens"] == true), weakens);
        assert_eq!(
            project.map("html", &[]).contains("weakens the isolation"),
            weakens
        );
        assert_eq!(having(trusts, "who", "a_vmm")[0]["level"], "progress");
        assert!(having(trusts, "who", "b_broker").is_empty());
    }
}

#[test]
fn names_from_the_file_stay_text() {
    let project = Project::new();
    let name = "&lt;img src=x&gt;&quot;&#10;{style}\u{9b}";
    project.write("<i>.bin", "flat");
    project.system(&format!(
        "{}<memory_region name='{name}' size='1M'/>
         <protection_domain name='{name}' cpu='0'>
           <program_image path='pd.elf'/><map mr='{name}' vaddr='0x1000_0000'/>
         </protection_domain>",
        partition("a", "0", "", "").replace("g.bin", "&lt;i>.bin")
    ));
    let html = project.map("html", &[]);
    assert!(html.contains("&#60;img src=x&#62;&#34;\u{fffd}{style}"));
    for markup in ["<img", "<i>", "<script", "x>\"", "url(", "://"] {
        assert!(!html.contains(markup), "{markup}");
    }
    assert!(
        project
            .map("text", &[])
            .contains("<img src=x>\"\u{fffd}{style}\u{fffd}")
    );
    let map = project.json(&[]);
    assert_eq!(
        having(&map["pds"], "name", "<img src=x>\"\n{style}\u{9b}").len(),
        1
    );
}
