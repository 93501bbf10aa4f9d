<!-- Two stock Linux guests on one switch. `septum run examples/network.xml` with network.script as
     its script moves a file over TCP, and compares checksums. -->
<system board="qemu_virt_aarch64">
  <partition name="server" cpus="1" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>
  <partition name="client" cpus="2" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>
  <network name="lan">
    <member partition="server"/>
    <member partition="client" mac="52:54:00:00:00:02"/>
  </network>
</system>
