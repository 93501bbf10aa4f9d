<!-- A critical control loop beside a Linux with a disk. With vehicle.script as its script, Linux pings
     the loop, fetches its telemetry over vsock, and keeps that on its disk. -->
<system board="qemu_virt_aarch64">
  <partition name="control" cpus="1" memory="16MiB" critical="true" delivery="fast" watchdog="1s">
    <kernel path="builtin:control-loop" cmdline="ip=10.0.2.20"/>
    <device name="rtc0"/>
  </partition>
  <partition name="linux" cpus="2" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>
  <network name="lan" device="eth0">
    <member partition="linux"/>
    <member partition="control" rate="2000/1s"/>
  </network>
  <disk name="logs" device="disk0" offset="1MiB" size="32MiB">
    <member partition="linux"/>
  </disk>
  <vsock name="bus">
    <member partition="linux" cid="3"/>
    <member partition="control" cid="4"/>
  </vsock>
</system>
