// Profiles a real OpenGL ES app, on the CPU and the GPU. It needs no display, and no GPU where Mesa
// is installed. The pass "smoke" draws four times as much as "backdrop".
//
//   example-gles-frames run.gputap 120 --spin 30 --sleep 60 --heavy 90
//   gputap report run.gputap
#include <gputap/gputap.hpp>
#include <gputap/graphics/gl.hpp>

#include "egl_context.hpp"
#include "layers.hpp"

#include <charconv>
#include <iostream>
#include <set>
#include <thread>
#include <vector>

namespace {

using std::chrono::steady_clock;

constexpr const char* usage = R"(usage: example-gles-frames [OUTPUT [FRAMES]] [OPTION]...
  --spin N    keep the CPU busy in frame N, for five normal frames' time, or 10 ms if that is more
  --sleep N   sleep in frame N, for as long
  --heavy N   give the pass "smoke" a much longer shader in frame N
  --flight    save only what is around frames that take over three times the median
  --side N    draw a picture of N by N pixels, up to 4096; the default is 256
  --desktop   use desktop OpenGL
Frames count from 1, and the first three options may be repeated.
)";

struct settings {
  std::string output = "run.gputap";
  int frames = 120;
  int side = 256;
  bool is_desktop = false;
  bool is_flight = false;
  std::set<int> spin, sleep, heavy;  // Frames to make slow.
};

std::optional<settings> parse(const std::vector<std::string_view>& words) {
  settings given;
  bool is_valid = true;
  const auto number_at = [&](std::size_t at) {
    const std::string_view word = at < words.size() ? words[at] : "";
    int number = 0;
    const char* const end = std::from_chars(word.data(), word.data() + word.size(), number).ptr;
    is_valid &= end == word.data() + word.size() && number >= 1;
    return number;
  };
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] == "--spin") {
      given.spin.insert(number_at(++at));
    } else if (words[at] == "--sleep") {
      given.sleep.insert(number_at(++at));
    } else if (words[at] == "--heavy") {
      given.heavy.insert(number_at(++at));
    } else if (words[at] == "--side") {
      given.side = number_at(++at);
    } else if (words[at] == "--flight") {
      given.is_flight = true;
    } else if (words[at] == "--desktop") {
      given.is_desktop = true;
    } else if (at > 1 || words[at].starts_with('-')) {
      is_valid = false;
    } else if (at == 0) {
      given.output = words[at];
    } else {
      given.frames = number_at(at);
    }
  }
  return is_valid && given.side <= 4096 ? std::optional{given} : std::nullopt;
}

// Each GL scope times its calls on the CPU, and the work that they queue on the GPU.
void draw(gputap::gl_timer& timer, GLuint program, bool is_heavy) {
  GPUTAP_SCOPE("draw");
  {
    GPUTAP_GL_SCOPE(timer, "clear");
    glClear(GL_COLOR_BUFFER_BIT);
  }
  {
    GPUTAP_GL_SCOPE(timer, "backdrop");
    draw_layers(program, 1, 1);
  }
  {
    GPUTAP_GL_SCOPE(timer, "smoke");
    draw_layers(program, 4, is_heavy ? 64 : 1);
  }
  GPUTAP_PLOT("triangles", 5);

  // The timer needs no such wait. With it, "draw" is a wall time to compare the GPU's time with.
  GPUTAP_SCOPE("finish");
  glFinish();
}

void hold_up(const settings& given, int frame, std::vector<steady_clock::duration>& times_so_far) {
  if (!given.spin.contains(frame) && !given.sleep.contains(frame)) return;
  std::ranges::sort(times_so_far);
  const steady_clock::duration normal =
      times_so_far.empty() ? std::chrono::milliseconds{20} : times_so_far[times_so_far.size() / 2];
  // A frame that is under 4 ms late is not slow, however quick the others are.
  const auto delay = std::max<steady_clock::duration>(5 * normal, std::chrono::milliseconds{10});
  if (given.spin.contains(frame)) {
    GPUTAP_SCOPE("spin");
    const auto until = steady_clock::now() + delay;
    while (steady_clock::now() < until) {
    }
  }
  if (given.sleep.contains(frame)) {
    GPUTAP_SCOPE("sleep");
    std::this_thread::sleep_for(delay);
  }
}

// True if the last frame shows its triangles.
bool run(const egl_context& context, const settings& given, const gputap::shared_source& counters) {
  gputap::gl_timer timer{eglGetProcAddress};  // Takes the last frames' times when it ends.
  if (!timer.status()) std::cerr << timer.status().error().message() << '\n';
  const GLuint program = load_layers();
  const auto side = static_cast<std::size_t>(given.side);
  std::vector<GLubyte> pixels(side * side * 4);
  std::vector<steady_clock::duration> times;
  gputap::measurement cost;
  for (int frame = 1; frame <= given.frames; ++frame) {
    GPUTAP_FRAME();
    const auto began = steady_clock::now();
    hold_up(given, frame, times);
    glUniform1f(glGetUniformLocation(program, "angle"), static_cast<float>(frame) / 30);
    draw(timer, program, given.heavy.contains(frame));
    {
      // The capture shows what the counters did meanwhile.
      GPUTAP_MEASURED_SCOPE("read back", counters, cost);
      glReadPixels(0, 0, given.side, given.side, GL_RGBA, GL_UNSIGNED_BYTE, pixels.data());
    }
    GPUTAP_SCOPE("present");
    context.swap();
    times.push_back(steady_clock::now() - began);
  }
  const GLubyte red_at_centre = pixels[(side + 1) * (side / 2) * 4];
  return glGetError() == GL_NO_ERROR && red_at_centre != 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<settings> given = parse({argv + 1, argv + argc});
  if (!given) {
    std::cerr << usage;
    return 2;
  }

  // With `inherit`, the events also count the threads that the driver starts.
  const auto counters = gputap::share(gputap::select(
      gputap::perf_pmu{gputap::perf_options{.inherit = true}}, {"task-clock", "page-faults"}));
  for (const gputap::error& problem : counters.problems()) std::cerr << problem.message() << '\n';

  // Whatever is refused, the app carries on.
  gputap::profiler_options options{.output = given->output,
                                   .sample_period = std::chrono::milliseconds{10}};
  if (given->is_flight)
    options.flight = {.times_median = 3, .frames_after = 5, .cool_down = {}, .max_files = 100};
  auto profiler = gputap::profiler::start(options, counters);
  if (!profiler) std::cerr << profiler.error().message() << '\n';
  GPUTAP_THREAD_NAME("render");

  const egl_context context{given->side, given->is_desktop};
  if (!context.is_current()) {
    std::cerr << "There is no OpenGL " << (given->is_desktop ? "3" : "ES 3")
              << " on surfaceless EGL. Install Mesa's drivers.\n";
    return 1;
  }
  const bool drew = run(context, *given, counters);
  std::cout << (drew ? "Drew " : "Failed to draw ") << given->frames << " frames with "
            << glGetString(GL_RENDERER) << ", " << glGetString(GL_VERSION) << '\n';

  if (profiler) {
    if (const auto stopped = profiler->stop(); !stopped)
      std::cerr << stopped.error().message() << '\n';
    for (const std::string& path : profiler->saved()) std::cout << "Saved " << path << '\n';
  }
  return drew ? 0 : 1;
}
