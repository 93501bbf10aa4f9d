//! The exits of the VM in `examples/confidential`, before and after it is made confidential.

use super::group::Group;

pub const CONFIDENTIAL: Group = Group {
    name: "confidential",
    title: "instructions from one call of a VM to its next, through its hypervisor",
    cores: 1,
    lacks: |rig| (!rig.board.can_run_confidential_vms()).then_some("RISC-V with H and Sstc"),
    measure: |rig| {
        let [kernel, initrd] = ["hypervisor.elf", "vm.bin"];
        for name in [kernel, initrd] {
            std::fs::copy(
                rig.install.require(&format!("guests/{name}"))?,
                rig.path(name),
            )?;
        }
        let children = format!(
            "<firmware path='builtin:opensbi' policy='confidential'/>\
             <kernel path='{kernel}' cmdline='bench'/><initrd path='{initrd}'/>{}",
            rig.uart()
        );
        rig.each(&["firmware"], |column| {
            rig.run(
                column,
                &rig.element(column, "host", 0..1, "memory='16MiB'", &children),
            )
        })
    },
};
