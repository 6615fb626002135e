gputap_add_test(frames SOURCES follow.cpp frame_index.cpp packed_table.cpp)
