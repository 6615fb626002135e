#version 450
// The scene of the Vulkan game: the GL game's fragment shader.
layout(location = 0) out vec4 colour;
layout(push_constant) uniform load { uint side; uint rounds; };

void main() {
  float value = gl_FragCoord.x + gl_FragCoord.y;
  for (uint i = 0; i < rounds; ++i) value = fract(value * value + 0.37);
  colour = vec4(value, value, value, 0.5);
}
