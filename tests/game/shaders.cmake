# game_shaders(OUT FILES...) compiles those shaders of this folder to shaders/game_NAME.h in the
# caller's build folder, and sets OUT to these headers.
function(game_shaders out)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/shaders)
  set(shaders)
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME_WE)
    set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file})
    set(shader ${CMAKE_CURRENT_BINARY_DIR}/shaders/game_${name}.h)
    set(compile_shader ${GLSLANG_PROGRAM} -V --quiet --vn game_${name}_code -o ${shader} ${source})
    add_custom_command(OUTPUT ${shader} COMMAND ${compile_shader} DEPENDS ${source} VERBATIM)
    if(NOT EXISTS ${shader})  # A linter reads the sources without building them.
      execute_process(COMMAND ${compile_shader})
    endif()
    list(APPEND shaders ${shader})
  endforeach()
  set(${out} ${shaders} PARENT_SCOPE)
endfunction()
