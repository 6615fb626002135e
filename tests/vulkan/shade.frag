#version 450
layout(location = 0) out vec4 color;

void main() { color = gl_FragCoord / 32.0; }
