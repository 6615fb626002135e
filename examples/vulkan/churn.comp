#version 450
// Arithmetic that takes a while, and whose result is kept so that it cannot be left out.
layout(local_size_x = 64) in;
layout(binding = 0) buffer results { uint values[]; };

void main() {
  uint value = gl_GlobalInvocationID.x;
  for (int round = 0; round < 1000; ++round) value = (value ^ (value >> 15)) * 0x2c1b3c6du + 1u;
  values[gl_GlobalInvocationID.x] = value;
}
