<!-- A partition with seven level lines, which nothing drives. -->
<system console="none">
  <partition name="p" cpus="0" memory="16MiB">
    <kernel path="builtin:control-loop"/>
    <device name="unconnected" phys_addr="0x901_0000" size="0x1000">
      <irq irq="192"/>
      <irq irq="193"/>
      <irq irq="194"/>
      <irq irq="195"/>
      <irq irq="196"/>
      <irq irq="197"/>
      <irq irq="198"/>
    </device>
  </partition>
</system>
