<!-- Two Linux guests that share one page. two-linux.script shows what to type; docs/ci.md runs it in CI. -->
<system board="qemu_virt_aarch64">
  <partition name="left" cpus="0" memory="128MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>

  <partition name="right" cpus="1" memory="128MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>

  <!-- Linux maps this through /dev/mem, which is uncached, and all members must agree. -->
  <shared_memory name="mailbox" size="4KiB" cached="false">
    <member partition="left" perms="rw"/>
    <member partition="right" perms="r" notify="false"/>
  </shared_memory>
</system>
