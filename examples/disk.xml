<!-- Linux on a disk in RAM. With disk.script as its script, it installs itself there, is restarted,
     mounts its root from the disk, and reads back what it wrote. -->
<system board="qemu_virt_aarch64">
  <partition name="linux" cpus="1" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet root=/dev/vda"/>
  </partition>
  <disk name="root" size="32MiB">
    <member partition="linux" perms="rw"/>
  </disk>
</system>
