#version 450
// Each triangle covers the half of the viewport that is at its origin.
void main() {
  int corner = gl_VertexIndex % 3;
  gl_Position = vec4(corner == 1 ? 1.0 : -1.0, corner == 2 ? 1.0 : -1.0, 0.0, 1.0);
}
