# The README and the pages under docs/: their snippets compile, and their links lead somewhere.
set(here ${CMAKE_CURRENT_SOURCE_DIR})

gputap_add_test_command(manual-links COMMAND ${here}/check-links ${PROJECT_SOURCE_DIR})
gputap_add_test_command(manual-faults COMMAND ${here}/faults)

if(TARGET example-stutter)
  gputap_add_test_command(manual-walkthrough NEEDS gputap_command example-stutter
    COMMAND ${here}/walk-through $<TARGET_FILE:gputap_command> $<TARGET_FILE:example-stutter>)
  set_tests_properties(manual-walkthrough PROPERTIES LABELS outside TIMEOUT 300)
endif()

set(flags -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/mock/include)
foreach(target gputap::gputap gputap::export gputap::mali_xml)
  set(folders "$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>")
  list(APPEND flags "-idirafter$<JOIN:${folders},$<SEMICOLON>-idirafter>")
endforeach()
gputap_add_test_command(manual-snippets
  COMMAND ${here}/compile-snippets ${PROJECT_SOURCE_DIR} ${here}/context ${flags})
gputap_add_test_command(manual-last-release
  COMMAND ${here}/compile-release ${PROJECT_SOURCE_DIR} 3fc5489 ${flags})

set_tests_properties(manual-faults manual-snippets manual-last-release PROPERTIES
  LABELS outside TIMEOUT 300 SKIP_RETURN_CODE 77
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CC=${CMAKE_C_COMPILER}")
