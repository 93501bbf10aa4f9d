<!-- A critical control loop, FreeRTOS and Linux take turns on core 0, a thousand times a second. With
     schedule.script as its script, Linux floods the console and reboots, and the loop then reports. With the
     flag `count-instructions` it misses no period. `septum map` draws the windows. -->
<system board="qemu_virt_aarch64">
  <partition name="control" cpus="0" memory="16MiB" critical="true">
    <kernel path="builtin:control-loop"/>
  </partition>
  <partition name="rtos" cpus="0" memory="16MiB" delivery="fast">
    <kernel path="../target/examples/freertos-aarch64.elf"/>
    <device name="rtc0"/>
  </partition>
  <partition name="linux" cpus="0" memory="192MiB" on_fault="restart">
    <kernel path="builtin:linux" cmdline="quiet panic=-1"/>
  </partition>

  <!-- Linux also gets whatever the other two leave unused. -->
  <schedule cpu="0" period="1ms" background="linux">
    <window partition="control" duration="250us"/>
    <window partition="rtos" duration="250us"/>
    <window partition="linux" duration="500us"/>
  </schedule>
</system>
