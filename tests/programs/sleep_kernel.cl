// On the simulated GPU, this lasts a microsecond for each work-item.
__kernel void rocproxy_sleep(void) {}
