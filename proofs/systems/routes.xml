<!-- A partition that has line 34, beside one that has line 39. -->
<system console="none">
  <partition name="p" cpus="0" memory="16MiB" delivery="fast">
    <kernel path="builtin:control-loop"/>
    <device name="rtc0"/>
  </partition>
  <partition name="other" cpus="1" memory="16MiB" delivery="fast">
    <kernel path="builtin:control-loop"/>
    <device name="gpio0"/>
  </partition>
</system>
