//! Everything that the build installs. To add a program, add a row to the table.

use std::path::{Path, PathBuf};

use Call::{Alone, BackEnds, Product, Tests};
use Source::{Board, Crates, FreeRtos, Host, Initrd, OpenSbi, Payload, Stock, TrustedLines};
use Tag::{Demo, Trusted};

/// A row of the table: the make target that installs it, its architectures, its path under
/// `target/`, how it is made, and its tags.
type Row = (&'static str, &'static [Arch], &'static str, Source, Tags);

/// In a path, `LIB` is `lib/septum/ARCH`, and `TESTS` is that architecture's folder of test guests.
#[rustfmt::skip]
const TABLE: &[Row] = &[
    ("tool",        HOST,  "release/septum",               Host("septum", "septum"), &[Demo]),
    ("crates",      HOST,  "lib/septum/crates",            Crates, &[]),

    ("kernel",      ARM,   "LIB/kernel-gicv2.elf",         board(Alone, "kernel", "kernel", &["lean"]), &[Trusted, Demo]),
    ("kernel",      ARM,   "LIB/kernel-gicv3.elf",         board(Alone, "kernel", "kernel", &["lean", "gicv3"]), &[Trusted]),
    ("kernel",      RISCV, "LIB/kernel-plic.elf",          board(Alone, "kernel", "kernel", &["lean"]), &[Trusted]),
    ("kernel",      RISCV, "LIB/kernel-aplic.elf",         board(Alone, "kernel", "kernel", &["lean", "aia"]), &[Trusted]),

    ("pds",         BOTH,  "LIB/irq-broker.elf",           board(Alone, "irq-broker", "irq-broker", &[]), &[Trusted, Demo]),
    ("pds",         ARM,   "LIB/portable/irq-broker.elf",  board(Alone, "irq-broker", "irq-broker", &["portable"]), &[Trusted]),
    ("pds",         BOTH,  "LIB/wide/irq-broker.elf",      board(Alone, "irq-broker", "irq-broker", &["wide"]), &[Trusted]),
    ("pds",         BOTH,  "LIB/health.elf",               board(Alone, "health", "health", &["lean"]), &[Trusted, Demo]),
    ("pds",         BOTH,  "LIB/vmm.elf",                  board(Product, "vmm", "vmm", &[]), &[Demo]),
    ("pds",         BOTH,  "LIB/console.elf",              board(Product, "console", "console", &[]), &[Trusted, Demo]),
    ("pds",         BOTH,  "LIB/attest.elf",               board(Product, "attest", "attest", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/iommu.elf",                board(Product, "iommu", "iommu", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/cache.elf",                board(Product, "cache", "cache", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/filler.elf",               board(Product, "filler", "filler", &[]), &[Trusted, Demo]),
    ("pds",         BOTH,  "LIB/relay.elf",                board(Product, "relay", "relay", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/gate.elf",                 board(Alone, "gate", "gate", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/steward.elf",              board(Alone, "steward", "steward", &[]), &[Trusted]),
    ("pds",         BOTH,  "LIB/disk.elf",                 board(BackEnds, "back-ends", "disk", &[]), &[]),
    ("pds",         BOTH,  "LIB/switch.elf",               board(BackEnds, "back-ends", "switch", &[]), &[]),
    ("pds",         BOTH,  "LIB/vsock.elf",                board(BackEnds, "back-ends", "vsock", &[]), &[]),
    ("pds",         BOTH,  "LIB/driver.elf",               board(BackEnds, "drivers", "driver", &[]), &[]),

    ("firmware",    RISCV, "LIB/firmware-monitor.elf",     board(Product, "firmware-monitor", "firmware-monitor", &[]), &[Trusted]),
    ("firmware",    RISCV, "LIB/firmware/rustsbi.elf",     board(Product, "firmware", "rustsbi", &[]), &[]),
    ("firmware",    RISCV, "LIB/firmware/rtos.elf",        board(Product, "firmware", "rtos", &[]), &[]),
    ("opensbi",     RISCV, "LIB/firmware/opensbi.bin",     OpenSbi, &[]),

    ("guests",      BOTH,  "LIB/guests/control-loop.elf",  board(Product, "control-loop", "control-loop", &[]), &[Demo]),
    ("guests",      BOTH,  "LIB/guests/bench.elf",         board(Product, "bench", "bench", &[]), &[]),
    ("guests",      BOTH,  "LIB/guests/workload.elf",      board(Product, "bench", "workload", &[]), &[]),
    ("guests",      BOTH,  "LIB/guests/traffic.elf",       board(Product, "bench", "traffic", &[]), &[]),
    ("guests",      ARM,   "LIB/guests/probe-gicv2.bin",   board(Product, "probe", "probe", &[]), &[]),
    ("guests",      ARM,   "LIB/guests/probe-gicv3.bin",   board(Alone, "probe", "probe", &["gicv3"]), &[]),
    ("guests",      RISCV, "LIB/guests/probe-plic.bin",    board(Product, "probe", "probe-plic", &["plic"]), &[]),
    ("guests",      RISCV, "LIB/guests/hypervisor.elf",    board(Product, "confidential", "hypervisor", &[]), &[]),
    ("guests",      RISCV, "LIB/guests/vm.bin",            board(Product, "confidential", "vm", &[]), &[]),

    ("linux",       BOTH,  "LIB/guests/linux/Image",       Stock("Image"), &[Demo]),
    ("linux",       BOTH,  "LIB/guests/linux/septum-ctl",  board(Product, "linux", "septum-ctl", &[]), &[Demo]),
    ("linux",       BOTH,  "LIB/guests/linux/initrd.cpio", Initrd(program(Product, "linux", "septum-shm", &[])), &[Demo]),
    ("linux",       BOTH,  "LIB/guests/u-boot.bin",        Stock("u-boot.bin"), &[]),

    ("examples",    BOTH,  "LIB/examples/hello.elf",       board(Product, "hello", "hello", &[]), &[]),
    ("examples",    BOTH,  "LIB/examples/user-pd.elf",     board(Product, "user-pd", "user-pd", &[]), &[]),
    ("examples",    ARM,   "examples/user-pd.elf",         board(Product, "user-pd", "user-pd", &[]), &[]),
    ("examples",    ARM,   "examples/faulty.elf",          board(Product, "faulty", "faulty", &[]), &[]),
    ("examples",    RISCV, "examples/enclave.elf",         board(Product, "enclave-example", "enclave", &[]), &[]),
    ("examples",    ARM,   "examples/freertos-aarch64.elf", FreeRtos, &[]),
    ("examples",    RISCV, "examples/freertos-riscv64.elf", FreeRtos, &[]),

    ("payloads",    HOST,  "examples/update-2.payload",    Payload("2", "builtin:control-loop"), &[]),
    ("payloads",    HOST,  "examples/update-3.payload",    Payload("3", "target/examples/faulty.elf"), &[]),

    ("yardsticks",  BOTH,  "LIB/trusted.txt",              TrustedLines, &[]),
    ("yardsticks",  ARM,   "LIB/guests/xen",               Stock("xen"), &[]),
    ("yardsticks",  ARM,   "LIB/guests/probe-xen-gicv2.bin", board(Alone, "probe", "probe", &["xen"]), &[]),
    ("yardsticks",  ARM,   "LIB/guests/probe-xen-gicv3.bin", board(Alone, "probe", "probe", &["xen", "gicv3"]), &[]),
    ("yardsticks",  ARM,   "LIB/cache-model.so",           Host("septum-cache-model", "libseptum_cache_model.so"), &[]),

    ("traced",      BOTH,  "LIB/traced/irq-broker.elf",    board(Alone, "irq-broker", "irq-broker", &["trace", "wide"]), &[]),
    ("traced",      ARM,   "LIB/traced/portable/irq-broker.elf", board(Alone, "irq-broker", "irq-broker", &["trace", "portable"]), &[]),
    ("traced",      ARM,   "LIB/traced/kernel-gicv2.elf",  board(Alone, "kernel", "kernel", &["trace"]), &[]),
    ("traced",      ARM,   "LIB/traced/kernel-gicv3.elf",  board(Alone, "kernel", "kernel", &["trace", "gicv3"]), &[]),

    ("test-guests", ARM,   "restless/aarch64/kernel-gicv2.elf", board(Alone, "kernel", "kernel", &["restless"]), &[]),
    ("test-guests", ARM,   "restless/aarch64/kernel-gicv3.elf", board(Alone, "kernel", "kernel", &["restless", "gicv3"]), &[]),
    ("test-guests", RISCV, "restless/riscv64/kernel-plic.elf",  board(Alone, "kernel", "kernel", &["restless"]), &[]),
    ("test-guests", BOTH,  "TESTS/actor.elf",              board(Tests, "test-guests", "actor", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/bystander.elf",          board(Tests, "test-guests", "bystander", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/caller.elf",             board(Tests, "test-guests", "caller", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/courier.elf",            board(Tests, "test-guests", "courier", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/client.elf",             board(Tests, "test-guests", "client", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/saboteur.elf",           board(BackEnds, "test-back-ends", "saboteur", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/frail.elf",              board(BackEnds, "test-back-ends", "frail", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/frail-driver.elf",       board(BackEnds, "test-back-ends", "frail-driver", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/manager.elf",            board(Tests, "test-guests", "manager", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/patient.elf",            board(Tests, "test-guests", "patient", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/minder.elf",             board(Tests, "test-puppet", "minder", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/phoenix.elf",            board(Tests, "test-guests", "phoenix", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/lodger.elf",             board(Tests, "test-guests", "lodger", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/rival.elf",              board(Tests, "test-guests", "rival", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/vandal.elf",             board(Tests, "test-guests", "vandal", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/wild-vmm.elf",           board(Tests, "test-vmms", "wild-vmm", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/puppet.elf",             board(Tests, "test-puppet", "puppet", &[]), &[]),
    ("test-guests", BOTH,  "TESTS/echo.elf",               board(Tests, "test-puppet", "echo", &[]), &[]),
    ("test-guests", ARM,   "TESTS/stopwatch.elf",          board(Tests, "test-puppet", "stopwatch", &[]), &[]),
    ("test-guests", ARM,   "TESTS/actor-high.elf",         board(Tests, "test-guests", "actor-high", &[]), &[]),
    ("test-guests", ARM,   "TESTS/gic.elf",                board(Tests, "test-guests", "gic", &[]), &[]),
    ("test-guests", ARM,   "TESTS/messenger.elf",          board(Tests, "test-guests", "messenger", &[]), &[]),
    ("test-guests", ARM,   "TESTS/prodder.elf",            board(Tests, "test-guests", "prodder", &[]), &[]),
    ("test-guests", ARM,   "TESTS/secure-firmware.elf",    board(Tests, "test-guests", "secure-firmware", &[]), &[]),
    ("test-guests", ARM,   "TESTS/witness.elf",            board(Tests, "test-guests", "witness", &[]), &[]),
    ("test-guests", ARM,   "TESTS/hostile-vmm.elf",        board(Tests, "test-vmms", "hostile-vmm", &[]), &[]),
    ("test-guests", RISCV, "TESTS/burglar.elf",            board(Tests, "test-guests", "burglar", &["riscv"]), &[]),
    ("test-guests", RISCV, "TESTS/surveyor.elf",           board(Tests, "test-guests", "surveyor", &["riscv"]), &[]),
    ("test-guests", RISCV, "TESTS/rogue.elf",              board(Tests, "test-firmware", "rogue", &[]), &[]),
    ("test-guests", RISCV, "TESTS/warden.elf",             board(Tests, "test-firmware", "warden", &[]), &[]),
    ("test-guests", RISCV, "TESTS/greedy-monitor.elf",     board(Tests, "test-firmware", "greedy-monitor", &[]), &[]),
    ("test-guests", RISCV, "TESTS/jailer.elf",             board(Tests, "test-vms", "jailer", &[]), &[]),
    ("test-guests", RISCV, "TESTS/tenant.bin",             board(Tests, "test-vms", "tenant", &[]), &[]),
    ("test-guests", RISCV, "TESTS/kvm",                    board(Tests, "test-vms", "kvm", &[]), &[]),
];

const ARM: &[Arch] = &[Arch::Arm];
const RISCV: &[Arch] = &[Arch::Riscv];
const BOTH: &[Arch] = &Arch::ALL;
const HOST: &[Arch] = &[];

/// A board's architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Arch {
    Arm,
    Riscv,
}

impl Arch {
    /// Every architecture.
    pub const ALL: [Self; 2] = [Self::Arm, Self::Riscv];

    /// Its name in `ARCH`, and in installed paths.
    pub fn name(self) -> &'static str {
        match self {
            Self::Arm => "aarch64",
            Self::Riscv => "riscv64",
        }
    }

    /// Rust's bare-metal target for it.
    pub fn target(self) -> &'static str {
        match self {
            Self::Arm => "aarch64-unknown-none-softfloat",
            Self::Riscv => "riscv64imac-unknown-none-elf",
        }
    }

    fn test_guests(self) -> &'static str {
        match self {
            Self::Arm => "test-guests",
            Self::Riscv => "test-guests/riscv64",
        }
    }
}

/// How an artefact is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Compiled for the board.
    Board(Program),
    /// Compiled for the host: a package, and the name of the file that Cargo makes of it.
    Host(&'static str, &'static str),
    /// A file that `scripts/setup-guests` fetches from Debian.
    Stock(&'static str),
    /// What the Makefile in `examples/freertos` builds.
    FreeRtos,
    /// The OpenSBI that comes with QEMU.
    OpenSbi,
    /// Linux's initrd: Debian's files, this program, and the other of its package.
    Initrd(Program),
    /// An update for `examples/update.xml`: its version, and its kernel.
    Payload(&'static str, &'static str),
    /// The count of lines in the artefacts that are tagged [`Trusted`].
    TrustedLines,
    /// The folder that `septum new` copies into a project.
    Crates,
}

/// A binary for the board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program {
    /// What it is compiled with.
    pub call: Call,
    /// Its package, without `septum-`.
    pub package: &'static str,
    /// Its name in that package.
    pub binary: &'static str,
    /// The package's features that it needs, beside `bare-metal`.
    pub features: &'static [&'static str],
}

/// The Cargo call that compiles a program. The programs of one call share their libraries'
/// features, so each gets the features that any of them asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// A call of its own: for a variant, and for code that must link no more than it asks for.
    Alone,
    /// The call for the back ends of shared devices, whose protocol no trusted PD but the gate needs.
    BackEnds,
    /// The call for the other programs that users get.
    Product,
    /// The call for the tests' programs.
    Tests,
}

/// What else the build knows of an artefact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// `system.xml` needs it on Arm, so `make run` builds it.
    Demo,
    /// `septum bench size` counts its lines.
    Trusted,
}

type Tags = &'static [Tag];
type Name = &'static str;

const fn program(call: Call, package: Name, binary: Name, features: &'static [Name]) -> Program {
    Program {
        call,
        package,
        binary,
        features,
    }
}

const fn board(call: Call, package: Name, binary: Name, features: &'static [Name]) -> Source {
    Board(program(call, package, binary, features))
}

/// A row of the table, for one architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artefact {
    /// The make target that installs it.
    pub part: &'static str,
    /// `None` if it serves every architecture.
    pub arch: Option<Arch>,
    /// Where it is installed, from the checkout.
    pub path: PathBuf,
    /// How it is made.
    pub source: Source,
    /// What else the build knows of it.
    pub tags: Tags,
}

impl Artefact {
    /// The binary for the board that it is, or holds.
    pub fn program(&self) -> Option<(Arch, Program)> {
        match self.source {
            Board(program) | Initrd(program) => Some((self.arch?, program)),
            _ => None,
        }
    }
}

/// Every artefact, in the table's order.
pub fn all() -> Vec<Artefact> {
    let mut all = Vec::new();
    for &(part, arches, path, source, tags) in TABLE {
        let artefact = |arch, path: &str| Artefact {
            part,
            arch,
            path: Path::new("target").join(path),
            source,
            tags,
        };
        if arches.is_empty() {
            all.push(artefact(None, path));
        }
        for &arch in arches {
            let path = path.replace("LIB", &format!("lib/septum/{}", arch.name()));
            let path = path.replace("TESTS", arch.test_guests());
            all.push(artefact(Some(arch), &path));
        }
    }
    all
}

/// What the make target `name` installs when `ARCH` is `arch`, or the one artefact whose path is
/// `name`. Empty if there is neither.
pub fn select(name: &str, arch: Arch) -> Vec<Artefact> {
    let is_wanted = |artefact: &Artefact| {
        let suits = artefact.arch.is_none_or(|own| own == arch);
        match name {
            "all" => true,
            "lib" => suits && !["tool", "payloads", "test-guests"].contains(&artefact.part),
            "payloads" => {
                let is_input = ["tool", "guests", "examples"].contains(&artefact.part);
                artefact.part == name || is_input && artefact.arch != Some(Arch::Riscv)
            }
            // These take no notice of `ARCH`.
            "firmware" | "opensbi" | "test-guests" => artefact.part == name,
            _ => suits && artefact.part == name || artefact.path == Path::new(name),
        }
    };
    all().into_iter().filter(is_wanted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_artefacts_share_a_path() {
        let mut paths: Vec<_> = all().into_iter().map(|artefact| artefact.path).collect();
        paths.sort();
        assert!(paths.windows(2).all(|pair| pair[0] != pair[1]));
    }

    #[test]
    fn a_target_follows_arch_unless_it_has_its_own() {
        let has = |name, arch, path: &str| {
            let path = Path::new("target").join(path);
            select(name, arch).iter().any(|it| it.path == path)
        };
        assert!(has("pds", Arch::Riscv, "lib/septum/riscv64/vmm.elf"));
        assert!(!has("pds", Arch::Arm, "lib/septum/riscv64/vmm.elf"));
        assert!(has(
            "firmware",
            Arch::Arm,
            "lib/septum/riscv64/firmware/rtos.elf"
        ));
        assert!(!has(
            "lib",
            Arch::Arm,
            "lib/septum/riscv64/firmware/rtos.elf"
        ));
        assert!(has("lib", Arch::Riscv, "lib/septum/crates"));
        assert!(!has("lib", Arch::Arm, "release/septum"));
        assert!(has(
            "test-guests",
            Arch::Arm,
            "test-guests/riscv64/echo.elf"
        ));
        assert!(select("kernels", Arch::Arm).is_empty());
    }

    #[test]
    fn a_path_selects_one_artefact() {
        let path = "target/lib/septum/riscv64/gate.elf";
        let paths = select(path, Arch::Arm).into_iter().map(|it| it.path);
        assert_eq!(Vec::from_iter(paths), [Path::new(path)]);
    }
}
