<!-- A hypervisor makes its VM confidential, and can then neither read it nor forge its interrupt.
     See docs/confidential.md. -->
<system board="qemu_virt_riscv64_aia">
  <partition name="host" cpus="1" memory="16MiB">
    <firmware path="builtin:opensbi" policy="confidential"/>
    <kernel path="../target/lib/septum/riscv64/guests/hypervisor.elf"/>
    <initrd path="../target/lib/septum/riscv64/guests/vm.bin"/>
    <device name="rtc0" confidential="true"/>
  </partition>
</system>
