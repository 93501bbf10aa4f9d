//! Plain Microkit systems. Each test states one transcript, which both kernels must print.
//!
//! The PDs act out scripts: see `tests/puppet/src/puppet`.

mod children;
mod ipc;
mod refusals;
mod resources;
mod riscv;
mod scheduling;
mod sdk_examples;

use septum_tests::{Platform, Project};

/// The last line of a transcript ends so.
const END: &str = "> end\n";
/// The PDs print on this, which they map with [`MAP_UART`].
pub const UART: &str = r#"<memory_region name="uart" size="0x1000" phys_addr="0x900_0000"/>"#;
pub const MAP_UART: &str = r#"<map mr="uart" vaddr="0x1100_0000" perms="rw" cached="false"/>"#;
/// A page, for [`Pd::map`].
const PAGE: &str = r#"<memory_region name="page" size="0x1000"/>"#;

/// A puppet PD.
struct Pd {
    name: &'static str,
    attributes: String,
    script: String,
    elements: String,
    children: Vec<Pd>,
}

/// `attributes` are written `name=value name=value`.
fn pd(name: &'static str, attributes: &str, script: &str) -> Pd {
    Pd {
        name,
        attributes: quoted(attributes),
        script: script.to_owned(),
        elements: String::new(),
        children: Vec::new(),
    }
}

fn quoted(attributes: &str) -> String {
    let quote = |attribute: &str| attribute.replace('=', "=\"") + "\" ";
    attributes.split_whitespace().map(quote).collect()
}

/// A channel with the same `id` at both ends. `attributes` are those of `from`'s.
pub fn channel(id: u32, from: &str, to: &str, attributes: &str) -> String {
    let more = quoted(attributes);
    format!(r#"<channel><end pd="{from}" id="{id}" {more}/><end pd="{to}" id="{id}"/></channel>"#)
}

impl Pd {
    fn with(mut self, element: &str, attributes: &str) -> Self {
        self.elements += &format!("<{element} {}/>", quoted(attributes));
        self
    }

    /// Maps [`PAGE`] at 0x20000000.
    fn map(self, perms: &str) -> Self {
        self.with("map", &format!("mr=page vaddr=0x20000000 perms={perms}"))
    }

    fn child(mut self, child: Self) -> Self {
        self.children.push(child);
        self
    }

    fn xml(&self) -> String {
        let Self {
            name,
            attributes,
            elements,
            ..
        } = self;
        let children: String = self.children.iter().map(Self::xml).collect();
        format!(
            r#"<protection_domain name="{name}" {attributes}>
                 <program_image path="puppet.elf"/>
                 <map mr="{name}_script" vaddr="0x1000_0000" perms="r"/>
                 {MAP_UART}{elements}{children}
               </protection_domain>"#
        )
    }

    fn family(&self) -> Vec<&Self> {
        let children = self.children.iter().flat_map(Self::family);
        [self].into_iter().chain(children).collect()
    }
}

/// A system of `pds` and other `elements`.
fn project(platform: Platform, pds: &[Pd], elements: &[&str]) -> Project {
    let all = || pds.iter().flat_map(Pd::family);
    let scripts = all().map(|Pd { name, .. }| {
        format!(r#"<memory_region name="{name}_script" size="0x1000" prefill_path="{name}.txt"/>"#)
    });
    let body: String = scripts.chain(pds.iter().map(Pd::xml)).collect();
    let uart = match platform.is_riscv() {
        true => UART.replace("0x900_0000", "0x1000_0000"),
        false => UART.into(),
    };
    let project = platform.project(&format!("{uart}{body}{}", elements.concat()));
    for pd in all() {
        project.write(&format!("{}.txt", pd.name), &format!("{}\n", pd.script));
    }
    project
}

/// Runs until a PD says `end`, and returns the PDs' lines before that one.
#[track_caller]
fn transcript(project: Project, arguments: &[&str]) -> Vec<String> {
    let mut session = project.boot(arguments);
    let output = session.expect(END);
    let lines = output.rsplit_once('\n').unwrap_or_default().0.lines();
    let lines = lines.filter(|line| line.starts_with('<'));
    lines.map(str::to_owned).collect()
}

/// `expected` has one line of the transcript on each of its own.
#[track_caller]
fn prints(project: Project, expected: &str) {
    let expected: Vec<_> = expected.lines().map(str::trim).collect();
    assert_eq!(transcript(project, &[]), expected);
}
