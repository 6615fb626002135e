# The sampler of a whole machine, which top and serve share and the tests also call directly.
add_library(gputap_command_monitor STATIC)
gputap_add_joined(gputap_command_monitor monitor record.cpp sampler.cpp)
target_link_libraries(gputap_command_monitor PUBLIC gputap_command_text)
