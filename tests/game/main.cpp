// A game that plants hitches of known cause and logs them. It knows nothing of any profiler.
#include <fstream>

#include "frame_loop.hpp"

int main(int argc, char** argv) {
  try {
    const game::options chosen = game::parse_options({argv + 1, argv + argc});
    std::ofstream out{chosen.truth};
    if (!out) throw std::system_error{errno, std::generic_category(), "open " + chosen.truth};
    game::frame_loop loop{chosen};
    if (chosen.probe) return 0;
    game::write_truth(out, loop.play());
    if (!out.flush()) throw std::runtime_error{"could not write all of " + chosen.truth};
    return 0;
  } catch (const game::cannot_run& reason) {
    std::cerr << reason.what() << '\n';
    return game::cannot_run_status;
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n' << game::game_usage;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 2;
}
