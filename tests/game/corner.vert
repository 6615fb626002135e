#version 450
// The first triangle is half of the viewport, so it is not clipped, and holds the first quarter.
// The others have no area.
void main() {
  gl_Position = vec4(gl_VertexIndex == 1 ? 1 : -1, gl_VertexIndex == 2 ? 1 : -1, 0, 1);
}
