# Builds the program in app/ in each way that a user can, runs it, and reads its capture.
set(app ${CMAKE_CURRENT_LIST_DIR}/app)
set(pinned_options -DGPUTAP_BUILD_TESTS=OFF -DGPUTAP_BUILD_BENCH=OFF -DGPUTAP_BUILD_EXAMPLES=OFF)
set(prefix ${SCRATCH}/root/usr/local)
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# A user has none of the packages that only the tests and the benchmarks need.
function(configure source name)
  run(${CMAKE_COMMAND} -S ${source} -B ${SCRATCH}/${name} -G ${GENERATOR} --no-warn-unused-cli
      -DCMAKE_CXX_COMPILER=${COMPILER} "-DCMAKE_CXX_FLAGS=${FLAGS} -O0"
      -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON -DCMAKE_DISABLE_FIND_PACKAGE_rapidcheck=ON
      -DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON ${ARGN})
endfunction()

function(check_program name)
  run(${SCRATCH}/${name}/app ${SCRATCH}/${name}.gputap)
  execute_process(COMMAND ${prefix}/${BINDIR}/gputap report ${SCRATCH}/${name}.gputap --json
                  OUTPUT_VARIABLE report COMMAND_ERROR_IS_FATAL ANY)
  string(JSON frames GET "${report}" frames count)
  if(NOT frames EQUAL 3)
    message(FATAL_ERROR "Built by ${name}, the program recorded ${frames} frames, not 3")
  endif()
endfunction()

function(check_project name)
  configure(${app} ${name} ${ARGN})
  run(${CMAKE_COMMAND} --build ${SCRATCH}/${name} --parallel ${cores})
  check_program(${name})
endfunction()

file(REMOVE_RECURSE ${SCRATCH})

# The pinned options only leave targets out, so what is installed is the build that exists already.
# DESTDIR also shows that the package works away from its prefix.
configure(${SOURCE} top_level ${pinned_options})
run(${CMAKE_COMMAND} -E env DESTDIR=${SCRATCH}/root
    ${CMAKE_COMMAND} --install ${BUILD} --prefix /usr/local --config ${CONFIG})
check_project(find_package -DCMAKE_PREFIX_PATH=${prefix})

check_project(add_subdirectory -DGPUTAP_SOURCE=${SOURCE} ${pinned_options})

file(MAKE_DIRECTORY ${SCRATCH}/compiler_alone)
run(${COMPILER} -std=c++20 -I${SOURCE}/include -pthread ${app}/main.cpp ${app}/frame.cpp
    -o ${SCRATCH}/compiler_alone/app)
check_program(compiler_alone)
