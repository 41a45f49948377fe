conjux_test(expr SOURCES reference.cpp random_graph.cpp)
