# shellcheck shell=bash disable=SC2034 # The scripts that source this use the variables.
# What `dev` and the scripts that make builds of their own have in common.

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# With its default of 128 MB, GCC spends nearly a tenth of its time collecting garbage.
gcc_heap=--param=ggc-min-heapsize=1048576

# CMake reads these when it first configures a folder, as the packaging tests do.
launcher=$(command -v ccache || true)
export CMAKE_C_COMPILER_LAUNCHER=$launcher CMAKE_CXX_COMPILER_LAUNCHER=$launcher
# The first spares a miss a run of the preprocessor. The second is needed for precompiled headers.
export CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros

# CMake options for every build of this project. Assertions stay on.
common_options=(-G Ninja -DCMAKE_BUILD_TYPE=None -DGPUTAP_WERROR=ON -DGPUTAP_BUILD_TESTS=ON
  -DGPUTAP_BUILD_BENCH=OFF -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$launcher")
