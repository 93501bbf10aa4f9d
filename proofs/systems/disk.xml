<!-- A partition with a gate. -->
<system console="none">
  <partition name="p" cpus="1" memory="16MiB">
    <kernel path="builtin:control-loop"/>
  </partition>
  <disk name="d" size="1MiB">
    <member partition="p" perms="rw"/>
  </disk>
</system>
