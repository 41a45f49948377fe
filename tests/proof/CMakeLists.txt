# The engine against mathematics. Brute force is far too slow without optimisation.
add_library(conjux_brute_force STATIC brute_force.cpp random_model.cpp)
conjux_configure(conjux_brute_force)
target_link_libraries(conjux_brute_force PRIVATE fmt::fmt)
target_compile_options(conjux_brute_force PRIVATE -O1)
conjux_test(proof LIBRARIES conjux_inference conjux_brute_force)
