<!-- A guest keeps a PIN in an enclave, out of its own reach and its firmware's. See docs/firmware.md. -->
<system board="qemu_virt_riscv64">
  <partition name="vault" cpus="1" memory="16MiB">
    <firmware path="builtin:rustsbi" policy="enclave"/>
    <kernel path="../target/examples/enclave.elf"/>
  </partition>
</system>
