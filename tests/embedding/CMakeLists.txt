# The installed archive in a shared object, and a host that loads it and links nothing of the project.
add_library(conjux_test_plugin MODULE plugin.cpp)
conjux_configure(conjux_test_plugin)
target_link_libraries(conjux_test_plugin PRIVATE conjux::conjux)

add_executable(test_embedding host.cpp)
conjux_configure(test_embedding)
target_link_libraries(test_embedding PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(test_embedding conjux_test_plugin)
add_test(NAME embedding COMMAND test_embedding $<TARGET_FILE:conjux_test_plugin>)
