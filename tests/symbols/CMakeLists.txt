gputap_add_test(symbols SOURCES debug_files.cpp names.cpp places.cpp symbolize.cpp
  LIBS gputap_command_symbols)
target_compile_definitions(test-symbols PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_SYMBOL_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/programs"
  GPUTAP_SYMBOL_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/programs"
  GPUTAP_VERSION_1_CAPTURE="${PROJECT_SOURCE_DIR}/tests/data/capture/version-1.gputap")

# The compiler is called directly, since the build's own options would change what is tested.
set(sources ${CMAKE_CURRENT_SOURCE_DIR}/programs)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
function(gputap_add_symbol_program name source)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/programs/${name})
  set(compiler ${CMAKE_CXX_COMPILER})
  if(source MATCHES "\\.c$")
    set(compiler ${CMAKE_C_COMPILER})
  endif()
  add_custom_command(OUTPUT ${program} DEPENDS ${sources}/${source} ${sources}/mark.h VERBATIM
    COMMAND ${compiler} -O2 -w -Wl,--build-id ${ARGN} ${sources}/${source} -o programs/${name})
  set(programs ${programs} ${program} PARENT_SCOPE)
endfunction()

gputap_add_symbol_program(game game.cpp -gdwarf-5 -fPIE -pie)
gputap_add_symbol_program(game-dwarf-4 game.cpp -gdwarf-4 -fno-PIE -no-pie)
gputap_add_symbol_program(game-compressed game.cpp -g -gz -O0)
gputap_add_symbol_program(game-type-units game.cpp -g -fdebug-types-section)
gputap_add_symbol_program(game-split game.cpp -g -gsplit-dwarf)
gputap_add_symbol_program(game-symbols game.cpp)
gputap_add_symbol_program(plain plain.c -g -rdynamic)
gputap_add_symbol_program(plain-no-id plain.c -g -Wl,--build-id=none)
gputap_add_symbol_program(plain-discarded plain.c -g -fPIE -pie -ffunction-sections -Wl,--gc-sections)

# These are for damaging. Their bytes, and so what a seed does to them, are the same in any checkout.
set(no_paths -ffile-prefix-map=${sources}=. -fdebug-prefix-map=${CMAKE_CURRENT_BINARY_DIR}=.)
gputap_add_symbol_program(fixed-game game.cpp -gdwarf-5 -fPIE -pie ${no_paths})
gputap_add_symbol_program(fixed-game-compressed game.cpp -g -gz -O0 ${no_paths})
gputap_add_symbol_program(fixed-plain plain.c -gdwarf-5 ${no_paths})
gputap_add_symbol_program(fixed-plain-split plain.c -gdwarf-5 -gsplit-dwarf ${no_paths})

add_custom_target(symbol-programs DEPENDS ${programs})
add_dependencies(test-symbols gputap_command symbol-programs)

# Never built. It gives the linter a command for those sources.
add_library(symbol-sources OBJECT EXCLUDE_FROM_ALL programs/game.cpp programs/plain.c)
target_compile_features(symbol-sources PRIVATE cxx_std_20)
target_compile_options(symbol-sources PRIVATE -w)
