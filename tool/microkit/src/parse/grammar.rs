//! Microkit 2.3's elements and attributes.

use septum_source::kind::{FLAG, Kind, NUMBER, SIZE, TEXT};
use septum_source::{Child, Field, Shape};

use crate::Trigger;

pub(super) const TRIGGERS: [(&str, Trigger); 2] =
    [("level", Trigger::Level), ("edge", Trigger::Edge)];
pub(super) const BOOT_INFO: [(&str, ()); 6] = [
    ("fdt", ()),
    ("x86_acpi_rsdp", ()),
    ("x86_framebuffer", ()),
    ("x86_mbmmap", ()),
    ("x86_tsc_freq", ()),
    ("x86_vbe", ()),
];

/// A plain `<system>`.
pub static SYSTEM: Shape = Shape {
    name: "PlainSystem",
    children: &[
        Child::new("memory_region", &REGION),
        Child::new("protection_domain", &PD),
        Child::new("channel", &CHANNEL),
        Child::new("domains", &DOMAINS),
        Child::refused("io_address_space"),
    ],
    ..Shape::EMPTY
};

static REGION: Shape = Shape {
    name: "Region",
    attributes: &[
        Field::required("name", TEXT),
        Field::optional("size", SIZE),
        Field::optional("page_size", SIZE),
        Field::optional("phys_addr", NUMBER),
        Field::optional("prefill_path", TEXT),
        Field::optional("prefill_bootinfo", Kind::one_of("boot_info", &BOOT_INFO)),
    ],
    ..Shape::EMPTY
};

/// A `<protection_domain>`.
pub static PD: Shape = Shape {
    name: "Pd",
    about: "A plain Microkit protection domain.",
    attributes: &[
        Field::required("name", TEXT),
        Field::optional("priority", NUMBER),
        Field::optional("budget", NUMBER),
        Field::optional("period", NUMBER),
        Field::optional("passive", FLAG),
        Field::optional("stack_size", SIZE),
        Field::optional("smc", FLAG),
        Field::optional("fpu", FLAG),
        Field::optional("cpu", NUMBER).about("Its core; required beside partitions."),
        Field::optional("domain", TEXT),
        Field::optional("id", NUMBER).about("A child's number in its parent."),
        Field::optional("setvar_id", TEXT),
    ],
    children: &[
        Child::new("program_image", &PROGRAM),
        Child::new("map", &MAP),
        Child::new("irq", &IRQ),
        Child::new("setvar", &SETVAR),
        Child::new("protection_domain", &PD),
        Child::new("virtual_machine", &VM),
        Child::new("cspace", &CSPACE),
        Child::refused("ioport"),
    ],
    ..Shape::EMPTY
};

static PROGRAM: Shape = Shape {
    name: "Program",
    attributes: &[
        Field::required("path", TEXT),
        Field::optional("path_for_symbols", TEXT),
    ],
    ..Shape::EMPTY
};

static MAP: Shape = Shape {
    name: "Map",
    attributes: &[
        Field::required("mr", TEXT),
        Field::required("vaddr", NUMBER),
        Field::optional("perms", Kind::matching("perms", "[rwx]*")),
        Field::optional("cached", FLAG),
        Field::optional("setvar_vaddr", TEXT),
        Field::optional("setvar_size", TEXT),
        Field::optional("setvar_prefill_size", TEXT),
    ],
    ..Shape::EMPTY
};

static IRQ: Shape = Shape {
    name: "Irq",
    attributes: &[
        Field::required("irq", NUMBER),
        Field::required("id", NUMBER),
        Field::optional("trigger", Kind::one_of("trigger", &TRIGGERS)),
        Field::optional("setvar_id", TEXT),
    ],
    ..Shape::EMPTY
};

static SETVAR: Shape = Shape {
    name: "Setvar",
    attributes: &[
        Field::required("symbol", TEXT),
        Field::required("region_paddr", TEXT),
    ],
    ..Shape::EMPTY
};

static VM: Shape = Shape {
    name: "Vm",
    attributes: &[
        Field::required("name", TEXT),
        Field::optional("priority", NUMBER),
        Field::optional("budget", NUMBER),
        Field::optional("period", NUMBER),
    ],
    children: &[Child::new("vcpu", &VCPU), Child::new("map", &MAP)],
    ..Shape::EMPTY
};

static VCPU: Shape = Shape {
    name: "Vcpu",
    attributes: &[
        Field::required("id", NUMBER),
        Field::optional("cpu", NUMBER),
        Field::optional("setvar_id", TEXT),
    ],
    ..Shape::EMPTY
};

static CSPACE: Shape = Shape {
    name: "Cspace",
    children: &[
        Child::new("cap_tcb", &CAP),
        Child::new("cap_sc", &CAP),
        Child::new("cap_vspace", &CAP),
    ],
    ..Shape::EMPTY
};

static CAP: Shape = Shape {
    name: "Cap",
    attributes: &[Field::required("slot", NUMBER), Field::required("pd", TEXT)],
    ..Shape::EMPTY
};

static CHANNEL: Shape = Shape {
    name: "Channel",
    children: &[Child::new("end", &END)],
    ..Shape::EMPTY
};

static END: Shape = Shape {
    name: "End",
    attributes: &[
        Field::required("pd", TEXT),
        Field::required("id", NUMBER),
        Field::optional("pp", FLAG),
        Field::optional("notify", FLAG),
        Field::optional("setvar_id", TEXT),
    ],
    ..Shape::EMPTY
};

static DOMAINS: Shape = Shape {
    name: "Domains",
    children: &[
        Child::new("domain", &DOMAIN),
        Child::new("domain_schedule", &SCHEDULE),
    ],
    ..Shape::EMPTY
};

static DOMAIN: Shape = Shape {
    name: "Domain",
    attributes: &[Field::required("name", TEXT), Field::optional("id", NUMBER)],
    ..Shape::EMPTY
};

static SCHEDULE: Shape = Shape {
    name: "Schedule",
    attributes: &[
        Field::optional("start_index", NUMBER),
        Field::optional("index_shift", NUMBER),
    ],
    children: &[
        Child::new("schedule_entry", &TURN),
        Child::new("schedule_end_marker", &EMPTY),
    ],
    ..Shape::EMPTY
};

static TURN: Shape = Shape {
    name: "Turn",
    attributes: &[
        Field::required("domain", TEXT),
        Field::required("duration", TEXT),
    ],
    ..Shape::EMPTY
};

static EMPTY: Shape = Shape::EMPTY;
