__kernel void idle() {}
