#version 450
// A shader that is only ever compiled. Each value of the constant makes a new pipeline.
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint variant = 0;
layout(binding = 0) buffer target { float pixels[]; };

#define TIMES_4(step) step step step step

void main() {
  float value = pixels[gl_GlobalInvocationID.x];
  TIMES_4(TIMES_4(TIMES_4(TIMES_4(value = fract(value * value + float(variant));))))
  pixels[gl_GlobalInvocationID.x] = value;
}
