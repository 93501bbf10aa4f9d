<!-- Linux operates a control loop. With update.script as its script, it reads the loop's status, installs
     version 2, then a broken version 3 that is rolled back, and fetches that one's core file. `steady`
     notices none of it. `make payloads` makes the key and the payloads, which reach Linux as disks. -->
<system board="qemu_virt_aarch64">
  <partition name="control" cpus="0" memory="16MiB" critical="true" on_fault="restart" dump="true">
    <kernel path="builtin:control-loop"/>
    <device name="rtc0"/>
    <update key="../target/examples/update.pub" size="2MiB" confirm="5s" version="1"/>
  </partition>
  <partition name="linux" cpus="1-2" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
    <manages partition="control" may="status,restart,update,dump"/>
  </partition>
  <partition name="steady" cpus="3" memory="16MiB" critical="true">
    <kernel path="builtin:control-loop"/>
  </partition>

  <disk name="good" size="2MiB" path="../target/examples/update-2.payload">
    <member partition="linux" perms="r"/>
  </disk>
  <disk name="broken" size="2MiB" path="../target/examples/update-3.payload">
    <member partition="linux" perms="r"/>
  </disk>
</system>
