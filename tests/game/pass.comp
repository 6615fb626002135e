#version 450
// The particles of the Vulkan game: the loop of the GL game's fragment shader, over a square.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer target { float pixels[]; };
layout(push_constant) uniform load { uint side; uint rounds; };

void main() {
  uvec2 at = gl_GlobalInvocationID.xy;
  float value = float(at.x + at.y) + 0.5;
  for (uint i = 0; i < rounds; ++i) value = fract(value * value + 0.37);
  pixels[at.y * side + at.x] = value;
}
