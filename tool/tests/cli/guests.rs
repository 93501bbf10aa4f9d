//! Guests' images and device trees.

use std::io::Write;

use dtoolkit::fdt::Fdt;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property, ToPropertyValue};
use flate2::write::GzEncoder;
use septum_protocols::config::Broker;

use crate::{Project, guest_at, linux, partition};

const RAM: u64 = 0x4000_0000;

fn with_kernel(bytes: &[u8]) -> Project {
    let project = Project::new();
    project.write("g.bin", bytes);
    project
}

/// What the guest's RAM holds at `address` once its broker has loaded it.
fn loaded(project: &Project, address: u64) -> Vec<u8> {
    let table: Broker = project.table("a_broker");
    let segment = table
        .segments
        .iter()
        .find(|s| s.destination == address - table.ram.base)
        .unwrap();
    project.read("out/a_images.bin")[segment.source as usize..][..segment.size as usize].to_vec()
}

fn property(project: &Project, path: &str, name: &str) -> Option<Vec<u8>> {
    let bytes = project.read("out/a.dtb");
    let tree = DeviceTree::from_fdt(&Fdt::new(&bytes).unwrap());
    Some(tree.find_node(path)?.property(name)?.value().to_vec())
}

fn cells(cells: &[u32]) -> Option<Vec<u8>> {
    Some(cells.iter().flat_map(|cell| cell.to_be_bytes()).collect())
}

fn set(node: &mut DeviceTreeNode, name: &str, value: impl ToPropertyValue) {
    node.add_property(DeviceTreeProperty::new(name, value).unwrap());
}

fn child<'a>(node: &'a mut DeviceTreeNode, name: &str) -> &'a mut DeviceTreeNode {
    node.add_child_mut(DeviceTreeNode::new(name).unwrap())
}

#[test]
fn each_kind_of_image_goes_where_it_belongs() {
    let image = linux(0x8_0000, 0x10_0000);
    let mut zipped = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(&image).unwrap();
    for (file, content, ram, entry) in [
        (b"flat".to_vec(), &b"flat"[..], RAM, RAM + 0x20_0000),
        (image.clone(), &image, RAM, RAM + 0x28_0000),
        (zipped.finish().unwrap(), &image, RAM, RAM + 0x28_0000),
        (guest_at(RAM), b"code", RAM, RAM),
        (guest_at(RAM + 0x20_0000), b"code", RAM, RAM + 0x20_0000),
        (guest_at(0x8008_0000), b"code", 0x8000_0000, 0x8008_0000),
    ] {
        let project = with_kernel(&file);
        project.expand(&partition("a", "0", "", ""));
        let table: Broker = project.table("a_broker");
        assert_eq!((table.ram.base, table.entry), (ram, entry));
        assert_eq!(loaded(&project, entry), content);
        assert_eq!(
            loaded(&project, table.device_tree),
            project.read("out/a.dtb")
        );
        let leads = file.starts_with(b"\x7fELF") && entry != ram;
        assert!(if leads {
            table.device_tree == ram
        } else {
            table.device_tree > entry
        });
    }
}

#[test]
fn unusable_images_are_refused() {
    let mut riscv_elf = guest_at(RAM);
    riscv_elf[18] = 243;
    let mut riscv_image = linux(0, 0);
    riscv_image[56..60].copy_from_slice(b"RSC\x05");
    for (file, complaint) in [
        (Vec::new(), "is empty"),
        (riscv_elf, "built for RISC-V"),
        (riscv_image, "a RISC-V kernel"),
        (guest_at(RAM)[..70].to_vec(), "damaged ELF"),
        (b"\x1f\x8b\x08junk".to_vec(), "damaged gzip"),
        (linux(0, (14 << 20) + 1), "too large for its partition"),
        (linux(u64::MAX, u64::MAX), "too large for its partition"),
    ] {
        with_kernel(&file)
            .check(&partition("a", "0", "", ""))
            .fails_with(&[complaint, "system.xml:2:"]);
    }
    with_kernel(&linux(0, 14 << 20))
        .check(&partition("a", "0", "", ""))
        .passes();
}

#[test]
fn fixed_addresses_must_be_in_ram() {
    let project = Project::new();
    let placed = |attributes: &str| {
        partition("a", "0", "", "").replace("<kernel", &format!("<kernel {attributes}"))
    };
    project.write("g.bin", "two words");
    project.expand(&placed("load_addr='0x40080000' entry='0x40080004'"));
    assert_eq!(project.table::<Broker>("a_broker").entry, 0x4008_0004);
    assert_eq!(loaded(&project, 0x4008_0000), b"two words");
    project
        .check(&placed("load_addr='0x41000000'"))
        .fails_with(&["outside the partition's RAM"]);
    project
        .check(&placed("entry='0x40000000'"))
        .fails_with(&["entry point"]);
    project.write("g.bin", guest_at(RAM));
    project
        .check(&partition("a", "0", "ram_base='0x80000000'", ""))
        .fails_with(&["outside the partition's RAM"]);
}

#[test]
fn the_tree_shows_what_the_partition_has_and_no_more() {
    let project = Project::new();
    project.expand(
        "<partition name='a' cpus='2-3' memory='16M' watchdog='1500ms'>
           <kernel path='builtin:linux' cmdline='a=\"; }; &amp;b'/><device name='rtc0'/>
         </partition>
         <shared_memory name='m' size='4K'><member partition='a' perms='r'/></shared_memory>",
    );
    let get = |path, name| property(&project, path, name);
    assert_eq!(get("/memory", "reg"), cells(&[0, RAM as u32, 0, 16 << 20]));
    assert_eq!(
        (get("/cpus/cpu@1", "reg"), get("/cpus/cpu@2", "reg")),
        (cells(&[1]), None)
    );
    assert_eq!(
        (get("/rtc", "interrupts"), get("/gpio", "reg")),
        (cells(&[0, 2, 4]), None)
    );
    assert_eq!(get("/chosen", "bootargs").unwrap(), b"a=\"; }; &b\0");
    let initrd = get("/chosen", "linux,initrd-start")
        .unwrap()
        .try_into()
        .unwrap();
    assert_eq!(loaded(&project, u64::from_be_bytes(initrd)), b"initrd");
    assert_eq!(get("/shared-memory", "read-only"), cells(&[]));
    assert_eq!(
        get("/shared-memory", "doorbell").unwrap(),
        get("/doorbell", "phandle").unwrap()
    );
    assert_eq!(get("/doorbell", "interrupts"), cells(&[0, 208 - 32, 1]));
    assert_eq!(get("/watchdog", "timeout-sec"), cells(&[2]));
}

#[test]
fn a_users_tree_is_patched_then_overlaid() {
    let project = Project::new();
    let mut own = DeviceTree::new();
    set(&mut own.root, "#address-cells", 1u32);
    set(child(&mut own.root, "dram@0"), "device_type", "memory");
    set(child(child(&mut own.root, "cpus"), "cpu@7"), "reg", 7u32);
    set(child(&mut own.root, "chosen"), "bootargs", "mine");
    project.write("own.dtb", own.to_dtb());
    let mut overlay = DeviceTree::new();
    let fragment = child(&mut overlay.root, "fragment@0");
    set(fragment, "target-path", "/cpus/cpu@0");
    set(child(fragment, "__overlay__"), "clock-frequency", 5u32);
    project.write("more.dtbo", overlay.to_dtb());

    let files = "<device_tree path='own.dtb'/><overlay path='more.dtbo'/>";
    project.expand(&partition("a", "0", "", files));
    let get = |path, name| property(&project, path, name);
    assert_eq!(get("/memory", "reg"), cells(&[RAM as u32, 16 << 20]));
    assert_eq!(
        (get("/dram", "device_type"), get("/cpus/cpu@7", "reg")),
        (None, None)
    );
    assert_eq!(get("/chosen", "bootargs").unwrap(), b"mine\0");
    assert_eq!(get("/psci", "method").unwrap(), b"smc\0");
    assert_eq!(get("/cpus/cpu@0", "clock-frequency"), cells(&[5]));

    let refused = |attributes, children, complaint| {
        project
            .check(&partition("a", "0", attributes, children))
            .fails_with(&[complaint])
    };
    refused("ram_base='0x100000000'", files, "cannot hold 0x100000000");
    refused("", "<overlay path='own.dtb'/>", "is not an overlay");
    refused(
        "",
        "<device_tree path='g.bin'/>",
        "not a compiled device tree",
    );
    project.write("own.dtb", &own.to_dtb()[..60]);
    refused("", files, "damaged device tree");
}

#[test]
fn the_bank_of_a_far_segment_passes_the_audit() {
    let project = Project::new();
    let segments = [
        (0x4020_0000, &b"code"[..], 0x1000, 5),
        (0x8_0000_0000, b"data", 0x1000, 6),
    ];
    project.write("g.bin", crate::elf::build(&segments, &[]));
    let run = project
        .system(&partition("a", "0", "", ""))
        .septum(&["audit", "system.xml"])
        .passes();
    assert!(
        run.err.contains("far from its RAM") && run.out.contains("executes 16388 KiB"),
        "{}",
        run.out
    );
}
