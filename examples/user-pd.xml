<!-- Linux, and a PD of your own that keeps a total for it. user-pd.script shows what to type. -->
<system board="qemu_virt_aarch64">
  <partition name="linux" cpus="0" memory="128MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>

  <protection_domain name="meter" cpu="1" priority="100">
    <program_image path="../target/examples/user-pd.elf"/>
  </protection_domain>

  <!-- Linux maps this through /dev/mem, which is uncached, and all members must agree. -->
  <shared_memory name="mailbox" size="4KiB" cached="false">
    <member partition="linux" perms="rw"/>
    <member pd="meter" perms="rw" vaddr="0x2000_0000" id="0"/>
  </shared_memory>
</system>
