// What a scope's time is spent on. Also C++17.
#pragma once

#include <stdint.h>

namespace gputap {
inline namespace v2 {

// Values are only ever appended.
enum class scope_role : uint8_t {
  work,      // The app's own code.
  gpu_wait,  // Waiting for the GPU to finish, asleep or spinning.
  present,   // Handing a frame to the display, or waiting for an image to draw the next one to.
  compile,   // Compiling or linking shaders, or building a pipeline.
  upload,    // Copying data to the GPU.
  readback,  // Copying data from the GPU.
  allocate,  // Allocating or freeing memory, on the CPU or the GPU.
  file,      // Reading or writing a file.
  lock,      // Waiting for another thread.
  sleep,     // Sleeping on purpose.
};

}  // namespace v2
}  // namespace gputap
