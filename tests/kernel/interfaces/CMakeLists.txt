# The mock and the declared ioctls against a real kernel, and a driver that is not ours.
gputap_add_guest_test(interfaces SOURCES system_calls.cpp LIBS gputap::mock)
gputap_add_guest_test(mesa SOURCES mesa.cpp)

set(GPUTAP_GUEST ${PROJECT_BINARY_DIR}/guest CACHE PATH "Where tests/kernel/prepare-guest built")
add_library(kernel-uapi OBJECT EXCLUDE_FROM_ALL uapi.cpp)
target_include_directories(kernel-uapi SYSTEM PRIVATE ${GPUTAP_GUEST}/include)
target_link_libraries(kernel-uapi PRIVATE gputap::mock)
